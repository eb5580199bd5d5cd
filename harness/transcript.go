package harness

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"ainarres/substrate"
)

const (
	// maxTranscript is what one file keeps of the start; of the rest it keeps the tail.
	maxTranscript = 8 << 20
	tailLength    = 6 << 10
	// Longer lines are cut into pieces. Only an agent CLI's need to stay whole.
	maxAgentLine = 1 << 20
	maxPlainLine = 16 << 10

	// What pruning leaves.
	keptTranscriptBytes = 512 << 20
	keptTranscripts     = 5000
	transcriptLife      = 30 * 24 * time.Hour
)

// transcript is the output of one claim's programs, without secrets.
type transcript struct {
	mu      sync.Mutex
	file    *os.File
	secrets []string
	size    int64 // of the output, kept or not
	recent  []byte
}

func transcriptPath(files substrate.Files, claim substrate.Claim) string {
	// A restored board numbers claims again, so the worker's id keeps names apart.
	return filepath.Join(files.Logs, fmt.Sprintf("task-%d-claim-%d-%.8s.log", claim.Task, claim.ID, claim.Worker))
}

func newTranscript(path string) (*transcript, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	return &transcript{file: file}, err
}

// hide adds values that must not be written.
func (t *transcript) hide(secrets ...string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.secrets = append(t.secrets, secrets...)
	// The longest goes first, or one that begins with another would keep its end.
	slices.SortFunc(t.secrets, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	t.secrets = slices.Compact(t.secrets)
}

// begin writes a heading, and starts the tail afresh after it.
func (t *transcript) begin(heading string) {
	t.write([]byte(heading + "\n"))
	t.mu.Lock()
	defer t.mu.Unlock()
	t.recent = t.recent[:0]
}

// write takes whole lines. A full disk loses output, which is no reason to lose the work.
func (t *transcript) write(lines []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if lines = redact(lines, t.secrets); t.size < maxTranscript {
		_, _ = t.file.Write(lines)
	}
	t.size += int64(len(lines))
	if t.recent = append(t.recent, lines...); len(t.recent) > 4*tailLength {
		t.recent = t.recent[:copy(t.recent, t.recent[len(t.recent)-2*tailLength:])]
	}
}

// written is how many bytes there have been, as a sign of life.
func (t *transcript) written() int64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.size
}

// tail is the end of the output, fit for the board.
func (t *transcript) tail() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	text := t.recent
	if len(text) > tailLength {
		text = append([]byte("…"), text[len(text)-tailLength:]...)
	}
	return strings.TrimSpace(substrate.CleanText(string(text)))
}

// clean removes the transcript's secrets from other text.
func (t *transcript) clean(text string) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(redact([]byte(text), t.secrets))
}

func (t *transcript) close() {
	if size := t.written(); size > maxTranscript {
		_, _ = fmt.Fprintf(t.file, "[ainarres: the output had %d bytes, and only its start and its end are kept]\n%s\n", size, t.tail())
	}
	_ = t.file.Close()
}

// stream cuts one output stream into lines for the transcript, and for observe if it is set.
func (t *transcript) stream(observe func(line []byte)) *lineWriter {
	if observe == nil {
		return &lineWriter{limit: maxPlainLine, emit: t.write}
	}
	return &lineWriter{limit: maxAgentLine, emit: func(lines []byte) {
		for line := range bytes.Lines(lines) {
			observe(bytes.TrimSuffix(line, []byte("\n")))
		}
		t.write(lines)
	}}
}

// lineWriter passes on whole lines, however they arrive.
type lineWriter struct {
	limit   int
	emit    func(lines []byte)
	partial []byte
}

func (w *lineWriter) Write(data []byte) (int, error) {
	w.partial = append(w.partial, data...)
	if last := bytes.LastIndexByte(data, '\n'); last >= 0 {
		w.pass(len(w.partial) - len(data) + last + 1)
	}
	if len(w.partial) > w.limit {
		// Cut between words if possible, so that no secret is split.
		end := len(w.partial)
		if gap := bytes.LastIndexAny(w.partial[end-maxPlainLine/2:], " \t\r\"'"); gap >= 0 {
			end += gap + 1 - maxPlainLine/2
		}
		w.partial = slices.Insert(w.partial, end, '\n')
		w.pass(end + 1)
	}
	return len(data), nil
}

func (w *lineWriter) pass(n int) {
	w.emit(w.partial[:n])
	w.partial = w.partial[:copy(w.partial, w.partial[n:])]
}

// Close passes on a last line that has no end, such as a question.
func (w *lineWriter) Close() {
	if len(w.partial) > 0 {
		w.partial = append(w.partial, '\n')
		w.pass(len(w.partial))
	}
}

// pruneTranscripts removes the oldest transcripts beyond the limits.
func pruneTranscripts(dir string, now time.Time) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var files []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && strings.HasPrefix(entry.Name(), "task-") {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	var total int64
	for i, file := range files {
		if total += file.Size(); i >= keptTranscripts || total > keptTranscriptBytes || now.Sub(file.ModTime()) > transcriptLife {
			err = errors.Join(err, os.Remove(filepath.Join(dir, file.Name())))
		}
	}
	return err
}
