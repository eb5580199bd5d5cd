package api

import (
	"os"
	"path/filepath"
	"strings"
)

// locate finds the board and the configuration. It reads git's layout itself,
// because starting git would add a third to the time of every worker's call.
func locate(board, config string) (Site, error) {
	here, err := os.Getwd()
	if err == nil {
		here, err = filepath.EvalSymlinks(here) // git goes up the real path
	}
	if err != nil {
		return Site{}, err
	}
	site := Site{Root: here, ConfigNamed: config != ""}
	for dir := here; ; dir = filepath.Dir(dir) {
		if common, ok := commonGitDir(dir); ok {
			site.Root, site.InGit, site.Board = dir, true, filepath.Join(common, "ainarres", "board.db")
			break
		}
		if dir == filepath.Dir(dir) {
			break
		}
	}
	site.Config = filepath.Join(site.Root, "ainarres.toml")
	if config != "" {
		site.Config = from(here, config)
	}
	if board != "" {
		site.Board = from(here, board)
	}
	return site, nil
}

// commonGitDir follows gitrepository-layout(5): .git is a folder or a file that
// names one, and in a linked worktree that folder names the one that all share.
func commonGitDir(top string) (string, bool) {
	dir := filepath.Join(top, ".git")
	if pointer, err := os.ReadFile(dir); err == nil {
		dir = from(top, strings.TrimRight(strings.TrimPrefix(string(pointer), "gitdir: "), "\r\n"))
	}
	if _, err := os.Lstat(filepath.Join(dir, "HEAD")); err != nil {
		return "", false
	}
	if common, err := os.ReadFile(filepath.Join(dir, "commondir")); err == nil {
		dir = from(dir, strings.TrimRight(string(common), "\r\n"))
	}
	return dir, true
}

func from(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}
