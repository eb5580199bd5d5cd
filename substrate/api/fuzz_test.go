package api

import (
	"bytes"
	"context"
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"ainarres/substrate"
)

// echoing is the real verbs, with handlers that touch nothing and return their arguments.
func echoing() Registry {
	verbs := Verbs()
	for _, verb := range verbs {
		verb.Reach, verb.protocol = Standalone, false
		verb.run = func(_ context.Context, _ *Call, in any) (any, error) { return &struct{ In any }{in}, nil }
		verb.save = func(_, _ any) error { return nil }
		verb.next = func(_, _ any) bool { return false }
	}
	return verbs
}

func FuzzCommandLine(f *testing.F) {
	for _, seed := range []string{"add|T|--after|1|--after=2", "claim|--wait|1.5d", "progress|--|-1|x", "split", "help|add", "edit|1|---x|--=", "spend|--usd|1e9"} {
		f.Add(seed, `[{"title":"a"}]`)
	}
	verbs := echoing()
	f.Fuzz(func(t *testing.T, line, stdin string) {
		if strings.Contains(line, "-file") || strings.Contains(line, "json") {
			t.Skip("it would read a file, or turn JSON off")
		}
		var stdout, stderr strings.Builder
		status := verbs.Main(t.Context(), append([]string{"--json"}, strings.Split(line, "|")...), strings.NewReader(stdin), &stdout, &stderr)
		got := parseReply(t, stdout.String())
		if got.OK != (status == ExitOK) || got.Code == substrate.CodeFailed || !got.OK && got.Reason == "" || stderr.Len() > 0 {
			t.Fatalf("status %d: %s%s", status, &stdout, &stderr)
		}
	})
}

func FuzzArguments(f *testing.F) {
	for _, seed := range []string{`{"title":"T","after":[1,"2"]}`, `{"wait":1.5}`, `{"task":1,"needs":[]}`, `{"children":[{"title":"a"}]}`, `null`, `{"usd":1e999}`} {
		f.Add([]byte(seed))
	}
	verbs := Verbs()
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, verb := range verbs {
			in, err := verb.decodeArguments(data)
			if code := substrate.CodeOf(err); code == substrate.CodeInvalid || code == substrate.CodeTooLarge {
				continue
			}
			sent, _ := marshal(in)
			if again, failure := verb.decodeArguments(sent); err != nil || failure != nil || !reflect.DeepEqual(in, again) {
				t.Fatalf("%s: %s does not survive the wire: %v, %v", verb.Name, sent, err, failure)
			}
		}
	})
}

func FuzzReply(f *testing.F) {
	for _, seed := range []string{`{"ok":true,"code":"ok","task":{"title":"\u009b"}}`, `{"ok":false,"code":"empty","reason":"r"}`, `{"ok":false,"code":"ok"}`, `<html>`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var out, again TaskReply
		err := decodeReply(data, &out)
		if err != nil && succeeded(substrate.CodeOf(err)) {
			t.Fatal("a refusal has the code of a success")
		}
		printed := encodeReply(&out, err)
		if !json.Valid(printed) || bytes.ContainsAny(printed, "\x1b\u009b") {
			t.Fatalf("printed %q", printed)
		}
		if second := decodeReply(printed, &again); substrate.CodeOf(second) != substrate.CodeOf(err) || err == nil && again.Task.Title != out.Task.Title {
			t.Fatalf("%s reads back as %v", printed, second)
		}
	})
}
