package api

import (
	"cmp"
	"context"
	"os"
	"strings"
	"sync"
	"time"

	"ainarres/substrate"
)

// The environment of a command.
const (
	EnvBoard = "AINARRES_BOARD"
	EnvURL   = "AINARRES_URL"
	EnvToken = "AINARRES_TOKEN"
	EnvTask  = "AINARRES_TASK"
	EnvRole  = "AINARRES_ROLE"
	// EnvSeat is the secret with which commands in the operator's seat ask for credentials.
	EnvSeat = "AINARRES_SEAT"
)

// globals are the flags that every command takes.
type globals struct {
	JSON      bool   `json:"json" help:"print one JSON object"`
	Board     string `json:"board" help:"use the board in this file, not the repository's" value:"FILE"`
	Config    string `json:"config" help:"use this configuration, not ainarres.toml" value:"FILE"`
	TokenFile string `json:"token_file" help:"act with the token in this file" value:"FILE"`
}

// link is a command's way to the board: its file, or a running service.
type link struct {
	registry Registry
	terminal *Terminal
	site     Site
	service  *client // nil for the file
	token    string
	// hasToken keeps a token that is set but empty from falling back to the owner.
	hasToken bool
	seat     string
	// asOperator makes a caller with no token the operator instead of the owner.
	asOperator bool

	mu         sync.Mutex
	board      *substrate.Board
	credential substrate.Token
}

func newLink(registry Registry, terminal *Terminal, g globals, verb *Verb) (l *link, err error) {
	l = &link{registry: registry, terminal: terminal, seat: os.Getenv(EnvSeat)}
	l.asOperator = l.seat != ""
	if l.token, l.hasToken = os.LookupEnv(EnvToken); g.TokenFile != "" {
		if l.token, err = readText(g.TokenFile, nil, "the token file"); err != nil {
			return nil, err
		}
		l.hasToken = true
	}
	l.token = strings.TrimSpace(l.token)
	// A verb of another reach reads the configuration itself, or writes it.
	if g.Config != "" && verb.Reach == Anywhere {
		if _, err := readText(g.Config, nil, "the configuration"); err != nil {
			return nil, err
		}
	}
	if address := os.Getenv(EnvURL); address != "" && g.Board == "" {
		if g.Config != "" {
			return nil, substrate.Refuse(substrate.CodeInvalid, "the service at %s uses its own configuration; leave out --config, or unset %[1]s", EnvURL)
		}
		l.service, err = dial(address)
		return l, err
	}
	l.site, err = locate(cmp.Or(g.Board, os.Getenv(EnvBoard)), g.Config, verb.Name == initVerb)
	return l, err
}

func (l *link) close() error {
	if l.service != nil {
		l.service.transport.CloseIdleConnections()
	}
	if l.board == nil {
		return nil
	}
	return l.board.Close()
}

func (l *link) do(ctx context.Context, verb *Verb, in any) (any, error) {
	call := &Call{Site: l.site, Registry: l.registry, Terminal: l.terminal, link: l}
	switch {
	case verb.Reach == Standalone, verb.Reach == Beside && l.site.Board != "" && !l.hasToken && !l.asOperator:
		return verb.call(ctx, call, in)
	case l.service != nil && verb.Reach != Anywhere:
		return nil, errLocal(verb)
	}
	token, err := l.tokenFor(ctx, verb)
	if err != nil {
		return nil, err
	}
	if l.service != nil {
		return l.service.send(ctx, verb, token, in)
	}
	if call.Caller, err = l.identify(ctx, token); err != nil {
		return nil, err
	}
	if verb.Reach == Beside {
		err := cmp.Or(verb.admit(ctx, call.Caller), l.close())
		if call.Caller, l.board = nil, nil; err != nil {
			return nil, err
		}
	}
	return verb.call(ctx, call, in)
}

func (l *link) identify(ctx context.Context, token string) (*substrate.Caller, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.site.Board == "" {
		return nil, substrate.Refuse(substrate.CodeInvalid, "this folder is not in a git repository; go to one, or name a board with --board FILE or %s", EnvBoard)
	}
	if l.board == nil {
		board, err := substrate.Open(ctx, l.site.Board)
		if err != nil {
			return nil, err
		}
		l.board = board
	}
	if token == "" && !l.hasToken {
		return l.board.Owner()
	}
	return l.board.Authenticate(token)
}

// tokenFor returns the user's token or, for an operator, a short one from the broker.
func (l *link) tokenFor(ctx context.Context, verb *Verb) (string, error) {
	switch {
	case l.hasToken && l.token == "":
		return "", substrate.Refuse(substrate.CodeUnauthorized, "the token in %s or the token file is empty; the owner makes one with `ainarres token FAMILY`", EnvToken)
	case l.hasToken || !l.asOperator:
		return l.token, nil
	case verb.Name == credentialVerb && l.service != nil:
		return l.seat, nil
	case verb.Name == credentialVerb:
		return "", nil // beside the board, the key is the broker
	}
	l.mu.Lock()
	credential := l.credential
	l.mu.Unlock()
	if time.Until(credential.ExpiresAt) > time.Minute {
		return credential.Token, nil
	}
	out, err := l.do(ctx, l.registry.Find(credentialVerb), &credentialArgs{})
	if err != nil {
		return "", err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.credential = *out.(*substrate.Token)
	return l.credential.Token, nil
}
