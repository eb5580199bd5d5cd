package harness

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"ainarres/harness/config"
	"ainarres/harness/git"
	"ainarres/substrate"
	"ainarres/substrate/api"
)

type applyReply struct {
	Config   string   `json:"config"`
	Lanes    []string `json:"lanes"`
	Families []string `json:"families"`
	Warnings []string `json:"warnings"`
}

func applyVerb() *api.Verb {
	return api.Define(api.Verb{
		Name: "apply", Group: api.GroupSetup, Who: substrate.OwnerOnly, Summary: "Load ainarres.toml into the board and a running service",
		Detail: "run and serve do this as they start. Workers that are running keep the settings that they started with.", Examples: []string{"ainarres apply"},
	}, func(ctx context.Context, c *api.Call, _ api.None) (applyReply, error) {
		if err := c.Caller.Check(ctx, substrate.OwnerOnly); err != nil {
			return applyReply{}, err
		}
		cfg, err := config.Load(c.Site.Config)
		if err != nil {
			return applyReply{}, err
		}
		return describe(cfg), apply(ctx, c.Caller, cfg)
	}, func(p *api.Printer, _ api.None, r applyReply) {
		p.Line("Applied %s.", r.Config)
		r.print(p)
	})
}

func apply(ctx context.Context, owner *substrate.Caller, cfg config.Config) error {
	workflow := cfg.Workflow()
	workflow.Source = cfg.Path
	return owner.Apply(ctx, workflow)
}

func describe(cfg config.Config) applyReply {
	r := applyReply{Config: cfg.Path, Families: []string{}, Warnings: append([]string{}, cfg.Warnings()...)}
	for _, lane := range cfg.Lanes {
		r.Lanes = append(r.Lanes, lane.Name)
	}
	for _, family := range cfg.Families {
		r.Families = append(r.Families, family.Name)
	}
	return r
}

func (r applyReply) print(p *api.Printer) {
	families := strings.Join(r.Families, ", ")
	if families == "" {
		families = "none yet; install an agent CLI or add a [[family]], then run `ainarres apply`"
	}
	p.Line("  families  %s", families)
	printWarnings(p, r.Warnings)
}

func printWarnings(p *api.Printer, warnings []string) {
	for _, warning := range warnings {
		p.Line("%s %s", p.Paint(api.Yellow, "warning:"), warning)
	}
}

// openRepo returns nil outside git, where only lanes that land nothing can run.
func openRepo(ctx context.Context, site api.Site) (*git.Repo, error) {
	if !site.InGit {
		return nil, nil
	}
	return git.Open(ctx, site.Root)
}

// branchOf returns the branch to land on: the configured one, else the one that
// was checked out when this was first asked, whatever is checked out now.
func branchOf(ctx context.Context, repo *git.Repo, cfg config.Config, files substrate.Files) (string, error) {
	if repo == nil || cfg.Branch != "" {
		return cfg.Branch, nil
	}
	memo := filepath.Join(files.Run, "branch")
	if name, err := os.ReadFile(memo); !errors.Is(err, fs.ErrNotExist) {
		return string(name), err
	}
	branch, err := repo.CurrentBranch(ctx)
	if err != nil {
		return "", err
	}
	return branch, writeFile(memo, []byte(branch))
}

// writeFile replaces a small private file whole, or not at all.
func writeFile(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(path+".new", data, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}
