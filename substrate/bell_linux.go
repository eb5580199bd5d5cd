package substrate

import (
	"context"
	"encoding/binary"
	"math"
	"os"
	"slices"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// bell is a futex on the mark's checksum, which every commit changes. inotify would
// do, but a process that has used it takes 10 ms longer to exit, and a user gets
// only 128. Only the kernel touches the mapping, so a cut file cannot fault us.
type bell struct{ page []byte }

// The operations of futex(2), in their forms that work between processes.
const (
	futexWait = 0
	futexWake = 1
)

func (b *bell) futex(file *os.File, operation int, value uint32, timeout *unix.Timespec) (err error) {
	if b.page == nil {
		if b.page, err = unix.Mmap(int(file.Fd()), 0, markLength, unix.PROT_READ, unix.MAP_SHARED); err != nil {
			return err
		}
	}
	word := uintptr(unsafe.Pointer(unsafe.SliceData(b.page))) + checksumAt
	if _, _, errno := unix.Syscall6(unix.SYS_FUTEX, word, uintptr(operation), uintptr(value), uintptr(unsafe.Pointer(timeout)), 0, 0); errno != 0 {
		return errno
	}
	return nil
}

func (b *bell) ring(file *os.File) {
	_ = b.futex(file, futexWake, math.MaxInt32, nil) // the slow poll is there for this
}

func (b *bell) close() {
	if b.page != nil {
		_ = unix.Munmap(b.page)
		b.page = nil
	}
}

// listen calls wake after each commit from now on, and every slowPoll, until ctx ends.
func listen(ctx context.Context, path string, wake func()) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	m := &mark{File: file}
	checksum := func() uint32 {
		var word [4]byte
		_, _ = m.ReadAt(word[:], checksumAt) // then the futex fails too
		return binary.NativeEndian.Uint32(word[:])
	}
	go func(seen uint32) {
		defer m.Close()
		for ; ctx.Err() == nil; wake() {
			err := m.bell.futex(file, futexWait, seen, new(unix.NsecToTimespec(int64(slowPoll))))
			if err != nil && !slices.Contains([]error{unix.EAGAIN, unix.ETIMEDOUT, unix.EINTR}, err) {
				time.Sleep(blindPoll)
			}
			seen = checksum()
		}
	}(checksum())
	return nil
}
