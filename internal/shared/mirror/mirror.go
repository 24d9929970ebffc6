package mirror

// This file is the exchange. The host sends one letter, and then:
//
//	pull   the guest lists its changes; if there are any, the host lists those that are to stay, and the guest sends a batch
//	push   the host sends a batch, and the guest lists what it could not apply

import (
	"archive/tar"
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
)

const (
	pull = 'L'
	push = 'S'
	// pullAll is a pull for which the guest looks at every file.
	pullAll = 'A'
	// maxName is above what any system allows, and maxList bounds all the names of one list.
	maxName, maxList = 32 << 10, 256 << 20
)

// ErrLost means that the other end has gone, or has stopped making sense.
var ErrLost = errors.New("the mirror is broken")

// wire is a connection that is read and written in turn.
type wire struct {
	*bufio.Reader
	out *bufio.Writer
}

func newWire(conn io.ReadWriter) wire {
	return wire{bufio.NewReaderSize(unended{conn}, maxName), bufio.NewWriterSize(conn, 128<<10)}
}

// unended makes any end of the connection an error. The tar reader would take one for the end of a batch.
type unended struct{ io.Reader }

func (u unended) Read(p []byte) (int, error) {
	n, err := u.Reader.Read(p)
	if err != nil {
		err = ErrLost
	}
	return n, err
}

// flush follows writes, whose errors the buffer has kept.
func (w wire) flush() error {
	if w.out.Flush() != nil {
		return ErrLost
	}
	return nil
}

// writeList ends each item with a NUL, and the list with another.
func (w wire) writeList(items []string) error {
	for _, item := range items {
		_, _ = w.out.WriteString(strings.ReplaceAll(item, "\x00", "") + "\x00")
	}
	_ = w.out.WriteByte(0)
	return w.flush()
}

func (w wire) readList() (items []string, err error) {
	for size := 0; size <= maxList && len(items) <= 2*maxFiles; {
		item, err := w.ReadSlice(0)
		if err != nil {
			return nil, ErrLost
		} else if len(item) == 1 {
			return items, nil
		}
		items, size = append(items, string(item[:len(item)-1])), size+len(item)
	}
	return nil, fmt.Errorf("%w: there are more than %d files", ErrTooLarge, maxFiles)
}

// Serve answers the host about a folder, until the connection ends or the folder cannot be kept.
func Serve(conn io.ReadWriter, f *Folder) error {
	for w := newWire(conn); ; {
		request, err := w.ReadByte()
		if err != nil {
			return nil
		}
		var names []string
		if request == push {
			names, err = f.receive(w)
		} else {
			names, err = f.changes(request == pullAll)
		}
		if err == nil {
			err = w.writeList(names)
		}
		if err == nil && request != push && names != nil {
			var staying []string
			if staying, err = w.readList(); err == nil {
				f.leave(staying)
				err = errors.Join(f.send(w.out, names), w.flush())
			}
		}
		if err != nil {
			return err
		}
	}
}

// Mirror is the host's end of a connection. It believes nothing that the guest sends.
// After an error it is of no more use.
type Mirror struct {
	wire
	folder *Folder
}

// New connects a folder to an empty one. The folder may have had another mirror before.
func New(conn io.ReadWriter, f *Folder) *Mirror {
	f.resend()
	return &Mirror{newWire(conn), f}
}

// Push sends the folder's changes, and returns those that the guest could not make.
func (m *Mirror) Push() (problems []string, err error) {
	names, err := m.folder.changes(false)
	if err != nil || names == nil {
		return nil, err
	}
	_ = m.out.WriteByte(push)
	if err := m.folder.send(m.out, names); m.flush() != nil {
		return nil, ErrLost
	} else if err != nil {
		return nil, err
	}
	return m.readList()
}

// Terms are those on which changes are taken.
type Terms struct {
	// Unwanted says whether a folder that is new here is to stay in the sandbox. Has tells
	// whether there is a file of some name on either side.
	Unwanted func(dir string, has func(name string) bool) bool
	// EveryFile has the guest look at each, and not only at those that its system has reported.
	EveryFile bool
	// Spool is a folder for a batch until it has arrived whole, and Room is how many bytes that may be.
	Spool string
	Room  int64
}

// Pulled is what a [Mirror.Pull] has not brought.
type Pulled struct {
	// Clashes are the names that stay here, and of which the sandbox now has its own.
	Clashes []string
	// Problems are the changes that could not be made here.
	Problems []string
}

// Pull brings the sandbox's changes. If the connection ends meanwhile, it brings none.
func (m *Mirror) Pull(terms Terms) (p Pulled, err error) {
	_ = m.out.WriteByte(map[bool]byte{false: pull, true: pullAll}[terms.EveryFile])
	if err := m.flush(); err != nil {
		return p, err
	}
	names, err := m.readList()
	if err != nil || names == nil {
		return p, err
	}
	staying, clashes := m.choose(names, terms)
	if err := m.writeList(staying); err != nil {
		return p, err
	}

	spool, err := os.CreateTemp(terms.Spool, "batch-")
	if err != nil {
		return p, err
	}
	defer os.Remove(spool.Name())
	defer spool.Close()
	buffered, room := bufio.NewWriter(spool), terms.Room
	tooMuch := fmt.Errorf("%w: the disk has no room for the sandbox's changes", ErrTooLarge)
	arriving := &io.LimitedReader{R: io.TeeReader(m, buffered), N: room}
	err = each(arriving, func(header *tar.Header, _ io.Reader) error {
		if room -= header.Size; room < 0 { // a sparse file is larger than its entry
			return tooMuch
		}
		return nil
	})
	if arriving.N <= 0 {
		err = tooMuch
	}
	if err = errors.Join(err, buffered.Flush()); err == nil {
		p.Clashes = clashes
		p.Problems, err = m.folder.receive(bufio.NewReader(io.NewSectionReader(spool, 0, terms.Room)))
	}
	return p, err
}

// choose returns the names that the guest is to keep to itself. Of those, clashes are not merely unwanted.
func (m *Mirror) choose(names []string, terms Terms) (staying, clashes []string) {
	sorted := slices.Sorted(slices.Values(names))
	has := func(name string) bool {
		_, listed := slices.BinarySearch(sorted, name)
		_, known := m.folder.known[name]
		return listed || known
	}
	for i, passed := 0, "/"; i < len(sorted); i++ {
		name, isDir := strings.CutSuffix(sorted[i], "/")
		if _, known := m.folder.known[name]; known || !valid(name) || strings.HasPrefix(name, passed) {
			continue
		}
		unwanted := isDir && terms.Unwanted(name, has)
		if !unwanted && !within(name, m.folder.left) {
			continue
		}
		if staying = append(staying, name); isDir {
			passed = name + "/"
		}
		if !unwanted {
			clashes = append(clashes, name)
		}
	}
	return staying, clashes
}
