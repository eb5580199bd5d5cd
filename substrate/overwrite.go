package substrate

import (
	"context"
	"io/fs"
	"net/url"
	"sync"

	"github.com/google/uuid"
)

// overwriteWatch notices another file being copied over the board's, as by cp. The
// inode stays, and SQLite lays the log over the new pages without complaint, so
// every verb would go on with a mixture of two boards.
type overwriteWatch struct {
	mu   sync.Mutex
	last fs.FileInfo
}

// check looks closely only when the file has been written, which otherwise a
// checkpoint does. It goes by proof, since a false alarm would cost a restore.
func (w *overwriteWatch) check(ctx context.Context, b *Board) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	file, err := b.checkFile()
	if err != nil || w.last != nil && file.ModTime().Equal(w.last.ModTime()) && file.Size() == w.last.Size() {
		return err
	}
	switch id := idInFile(b.files.Board); {
	case id != "" && id != b.id:
		err = b.wiped("another board was copied over its file")
	case w.last != nil && file.Size() < w.last.Size(): // an older copy, or a VACUUM from outside
		err = b.verifyAfresh(ctx)
	}
	if CodeOf(err) == CodeWiped {
		// Other processes cannot tell, and later the log is merged into the file for good.
		_ = b.mark.locked(func() error { b.mark.write(witness{}); return nil })
	} else if err == nil {
		w.last = file
	}
	return err
}

// idInFile reads the file without its log. That can fail during a checkpoint, and then it is "".
func idInFile(path string) (id string) {
	conn, err := connectWith(path, url.Values{"mode": {"ro"}, "immutable": {"1"}})
	if err != nil {
		return ""
	}
	defer func() { _ = conn.close() }()
	if conn.attempt(func(t *tx) error { t.scan([]any{&id}, `SELECT id FROM board`); return nil }) != nil || uuid.Validate(id) != nil {
		return ""
	}
	return id
}

// verifyAfresh uses a new connection, as the others still have the old pages in their caches.
func (b *Board) verifyAfresh(ctx context.Context) error {
	fresh, err := Open(ctx, b.files.Board)
	if err != nil {
		return err
	}
	defer fresh.Close()
	return fresh.owner().Verify(ctx)
}
