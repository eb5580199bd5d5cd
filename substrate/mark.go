package substrate

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"syscall"
	"time"
)

// mark is the small file that every writer locks, and rewrites after its commit.
// The lock queues writers fairly, which SQLite's busy handler does not. The write
// wakes waiters. The content lets us tell a wiped board from a new one.
type mark struct {
	*os.File
	bell bell
}

// witness is how far a board's history is known to have reached.
type witness struct {
	board         string
	tasks, events int64
}

// A mark holds the board's UUID, two counts, the time of the commit and a checksum.
const (
	uuidLength = 36
	markLength = uuidLength + 8 + 8 + 8 + 4
)

func openMark(path string) (*mark, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, Refuse(CodeFailed, "the board's folder cannot be written (%v); make it writable and try again", err)
	}
	return &mark{File: file}, nil
}

func readMarkFile(path string) (witness, bool) {
	file, err := os.Open(path)
	if err != nil {
		return witness{}, false
	}
	defer file.Close()
	return (&mark{File: file}).read()
}

// read returns false for a mark that is new, or torn by a crash or a writer.
func (m *mark) read() (witness, bool) {
	var data [markLength]byte
	n, _ := m.ReadAt(data[:], 0)
	content, sum := data[:markLength-4], data[markLength-4:]
	if n < markLength || crc32.ChecksumIEEE(content) != binary.BigEndian.Uint32(sum) {
		return witness{}, false
	}
	counts := content[uuidLength:]
	return witness{string(content[:uuidLength]), int64(binary.BigEndian.Uint64(counts)), int64(binary.BigEndian.Uint64(counts[8:]))}, true
}

// write is best effort: the commit stands without it, and a poll wakes the waiters.
func (m *mark) write(w witness) {
	data := append(make([]byte, 0, markLength), w.board...)
	data = binary.BigEndian.AppendUint64(data, uint64(w.tasks))
	data = binary.BigEndian.AppendUint64(data, uint64(w.events))
	data = binary.BigEndian.AppendUint64(data, uint64(time.Now().UnixNano())) // so that each commit changes the checksum
	_, _ = m.WriteAt(binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data)), 0)
	m.bell.ring(m.File)
}

func (m *mark) Close() error {
	m.bell.close()
	return m.File.Close()
}

func (m *mark) locked(work func() error) error {
	if err := flock(m.File, syscall.LOCK_EX); err != nil {
		return fmt.Errorf("lock %s: %w", m.Name(), err)
	}
	defer func() { _ = flock(m.File, syscall.LOCK_UN) }()
	return work()
}

func flock(file *os.File, how int) error {
	for {
		if err := syscall.Flock(int(file.Fd()), how); !errors.Is(err, syscall.EINTR) {
			return err
		}
	}
}
