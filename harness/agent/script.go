package agent

// script runs a shell command. Its output is text and nothing more.
func script() CLI {
	return CLI{
		Name:    Script,
		Program: "sh",
		prepare: func(l Launch) (Plan, error) {
			return Plan{Argv: append([]string{"sh", "-c", l.Command, "sh"}, l.Args...)}, nil
		},
		render: func(line []byte) string { return string(line) },
	}
}
