package git

import (
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"ainarres/substrate"
	"ainarres/substrate/disk"
)

// Confined runs argv in dir, able to write only the workspace and to read the
// user's repository. env holds every variable that the command needs.
type Confined func(ctx context.Context, dir string, env []string, argv ...string) (output []byte, err error)

// MaxHandOff is the most bytes of compressed objects that one hand-off takes.
const MaxHandOff = 1 << 30

// maxListing bounds a list of names that is read from a worker's folder.
const maxListing = 16 << 20

const (
	saveTries      = 3
	handOffSubject = "Work on "
)

//go:embed handoff.sh
var handOffScript string

// HandOff commits the workspace's files as they are now, in one commit on Base,
// and pins it as name. It returns the zero Change, and pins nothing, if they do
// not differ from Base, and an *UnresolvedError if they cannot land as they
// are. The worker may still be running, and its own .git is not changed.
func (ws *Workspace) HandOff(ctx context.Context, confined Confined, name string) (Change, error) {
	return ws.handOff(ctx, confined, name, false)
}

// Save is HandOff for unfinished work: it accepts conflict markers and a stopped
// rebase, and leaves out work inside submodules. Apply and Land refuse a Change
// saved with markers, and a workspace that reapplies it names them in Conflicts.
func (ws *Workspace) Save(ctx context.Context, confined Confined, name string) (change Change, err error) {
	// No worker is left to try again if a git of ours is killed.
	for range saveTries {
		if change, err = ws.handOff(ctx, confined, name, true); substrate.CodeOf(err) != substrate.CodeFailed {
			break
		}
	}
	return change, err
}

// parcel is what the confined step says. None of it is trusted.
type parcel struct {
	tree       string
	unmerged   []string
	submodules []string
	rebasing   bool // a rebase has commits left to replay
}

func (ws *Workspace) handOff(ctx context.Context, confined Confined, name string, unfinished bool) (Change, error) {
	if err := checkName(name); err != nil {
		return Change{}, err
	}
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if ws.slot == nil {
		return Change{}, errors.New("the workspace has been put back")
	}
	p, err := ws.collect(ctx, confined)
	if err != nil {
		return Change{}, fmt.Errorf("collect the work in %s: %w", ws.Dir, err)
	}
	marked, err := ws.repo.markedFiles(ctx, ws.Base, p.tree, append(p.unmerged, ws.Conflicts...))
	if err != nil {
		return Change{}, err
	}
	if !unfinished && (len(marked) > 0 || len(p.submodules) > 0 || p.rebasing) {
		return Change{}, &UnresolvedError{Files: marked, Submodules: p.submodules, Rebasing: p.rebasing}
	}
	if baseTree, err := ws.repo.Tree(ctx, ws.Base); err != nil || baseTree == p.tree {
		return Change{}, err
	}
	message := handOffSubject + name + "\n\n"
	for _, file := range marked {
		message += unresolvedTrailer + strconv.QuoteToASCII(file) + "\n"
	}
	commit, err := ws.repo.commit(ctx, p.tree, ws.Base, message)
	if err == nil {
		err = ws.repo.Pin(ctx, name, commit)
	}
	if err != nil {
		return Change{}, err
	}
	return Change{Base: ws.Base, Commit: commit}, nil
}

// collect brings the workspace's tree into the repository.
func (ws *Workspace) collect(ctx context.Context, confined Confined) (p parcel, err error) {
	if top, err := stampOf(ws.Dir); err != nil || !top.isDir() {
		return p, errors.New("the folder is gone")
	}
	root, err := os.OpenRoot(ws.Dir)
	if err != nil {
		return p, err
	}
	defer func() { _ = root.Close() }()
	gitDir := ".ainarres-" + rand.Text()
	defer func() { _ = root.RemoveAll(gitDir) }() // Put removes it otherwise.
	if err := ws.stage(root, gitDir); err != nil {
		return p, err
	}
	argv := []string{"sh", "-c", handOffScript, "sh", filepath.Join(ws.Dir, gitDir), ws.start}
	for _, sub := range ws.submodules {
		argv = append(argv, sub.Path, sub.Objects)
	}
	env := append(isolated(), "LC_ALL=C", "GIT_OPTIONAL_LOCKS=0", "PATH="+os.Getenv("PATH"))
	if output, err := confined(ctx, ws.Dir, env, argv...); err != nil {
		return p, failure(ctx, "in the workspace", err, string(output[max(0, len(output)-2048):]))
	}
	if p, err = readParcel(root, gitDir); err != nil {
		return p, err
	}
	return p, errors.Join(ws.repo.unpack(ctx, root, gitDir), ws.repo.takeLargeFiles(root, gitDir))
}

// stage writes the .git folder in which handOffScript works.
func (ws *Workspace) stage(root *os.Root, gitDir string) error {
	// What set-up did is left out, unless it altered a file that has changed since.
	leave := append([]string(nil), ws.slot.made...)
	for name, left := range ws.altered {
		if now, _ := stampOf(filepath.Join(ws.Dir, name)); now == left {
			leave = append(leave, name)
		}
	}
	return errors.Join(
		writeNew(root, path.Join(gitDir, ".gitignore"), strings.NewReader("*\n")),
		writeNew(root, path.Join(gitDir, "leave"), strings.NewReader(joinRecords(leave))),
		ws.repo.writeClone(root, gitDir, ws.start, ws.slot.made),
		copyIndex(ws.slot.indexFile(), root, gitDir),
	)
}

// openUntrusted opens a file of at most limit bytes that a worker could have replaced.
func openUntrusted(root *os.Root, name string, limit int64) (*os.File, error) {
	file, size, err := disk.OpenRegular(root, name)
	if size > limit {
		return nil, errors.Join(substrate.Refuse(substrate.CodeTooLarge, "the work is larger than %d MiB; delete or ignore the large files", limit>>20), file.Close())
	}
	return file, err
}

func readParcel(root *os.Root, gitDir string) (parcel, error) {
	var texts []string
	for _, name := range []string{"tree", "unmerged", "submodules", "unreplayed"} {
		file, err := openUntrusted(root, path.Join(gitDir, name), maxListing)
		if err != nil {
			return parcel{}, err
		}
		text, err := io.ReadAll(io.LimitReader(file, maxListing))
		if err := errors.Join(err, file.Close()); err != nil {
			return parcel{}, err
		}
		texts = append(texts, string(text))
	}
	p := parcel{tree: strings.TrimSpace(texts[0]), submodules: records(texts[2]), rebasing: texts[3] != ""}
	for _, entry := range records(texts[1]) {
		_, file, _ := strings.Cut(entry, "\t")
		p.unmerged = append(p.unmerged, file)
	}
	if !isID(p.tree) {
		return parcel{}, errors.New("git named no tree")
	}
	return p, nil
}

// unpack adds the pack's objects to the repository. With --strict git checks
// each as fsck does, and that everything it refers to exists.
func (r *Repo) unpack(ctx context.Context, root *os.Root, gitDir string) error {
	pack, err := openUntrusted(root, path.Join(gitDir, "pack"), MaxHandOff)
	if err != nil {
		return err
	}
	_, err = command{dir: r.Top, stdin: pack}.run(ctx, "unpack-objects", "-q", "--strict", "--max-input-size="+strconv.Itoa(MaxHandOff))
	return errors.Join(err, pack.Close())
}

// markedFiles returns the suspects that have more conflict markers in tree than
// in base, where a file about git may well have some.
func (r *Repo) markedFiles(ctx context.Context, base, tree string, suspects []string) ([]string, error) {
	if len(suspects) == 0 {
		return nil, nil
	}
	args := []string{"grep", "--count", "-z", "--text", "--no-color", "-E", "^(<{7,}|>{7,})([[:space:]]|$)", tree, base, "--"}
	c := command{dir: r.Top, env: []string{"GIT_LITERAL_PATHSPECS=1"}}
	out, err := c.run(ctx, append(args, sortedSet(suspects)...)...)
	if err != nil && !saidNo(err) {
		return nil, err
	}
	gained := map[string]int{}
	for out != "" { // Each entry is TREE:PATH, NUL, COUNT, newline.
		var where, count string
		where, out, _ = strings.Cut(out, "\x00")
		count, out, _ = strings.Cut(out, "\n")
		side, file, _ := strings.Cut(where, ":")
		n, err := strconv.Atoi(count)
		if err != nil {
			return nil, fmt.Errorf("git grep: %w", err)
		}
		if side == base {
			n = -n
		}
		gained[file] += n
	}
	var marked []string
	for file, n := range gained {
		if n > 0 {
			marked = append(marked, file)
		}
	}
	return sortedSet(marked), nil
}
