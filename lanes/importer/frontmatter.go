package importer

import (
	"strings"

	"go.yaml.in/yaml/v3"
)

// field is one key of front matter, still as YAML text.
//
// People write front matter that is not YAML, such as assignee: [@x]. Reading
// it key by key keeps a fault in a key that we ignore from refusing the task.
type field struct {
	line int
	text string
}

// splitFrontMatter returns the fields by lower-case key, the text below them,
// and whether both --- lines were there.
func splitFrontMatter(text string) (fields map[string]field, body string, closed bool) {
	fields = map[string]field{}
	number, offset, opened := 0, 0, false
	key, start := "", 0
	for line := range strings.Lines(text) {
		number++
		offset += len(line)
		trimmed := strings.TrimSpace(line)
		name, value, isKey := strings.Cut(line, ":")
		switch {
		case trimmed == "":
		case !opened && trimmed != "---":
			return nil, text, false
		case !opened:
			opened = true
		case trimmed == "---" && line[0] == '-':
			return fields, text[offset:], true
		case isKey && !strings.ContainsAny(line[:1], " \t-#"):
			key, start = strings.ToLower(strings.TrimSpace(name)), offset-len(value)
			fields[key] = field{number, value}
		case trimmed[0] != '#' && key != "":
			fields[key] = field{fields[key].line, text[start:offset]}
		}
	}
	return fields, text, false
}

// values returns a scalar as one value and a list as its items. Prose may hold
// a colon, a # or brackets without quotes, and is kept whole.
func (f field) values(prose bool) ([]string, error) {
	text := strings.TrimSpace(f.text)
	switch {
	case text == "" || text == "[]":
		return nil, nil
	case prose && !strings.ContainsAny(text[:1], `"'>|`):
		return []string{text}, nil
	case !strings.ContainsAny(text, "\"'>|[#~\n") && text[0] != '-' && text != "null":
		return []string{text}, nil
	}
	var doc struct{ Value yaml.Node }
	if err := yaml.Unmarshal([]byte("value: "+f.text), &doc); err != nil {
		return nil, err
	}
	if doc.Value.Kind == yaml.SequenceNode {
		var list []string
		err := doc.Value.Decode(&list)
		return list, err
	}
	var one string
	err := doc.Value.Decode(&one)
	return []string{one}, err
}
