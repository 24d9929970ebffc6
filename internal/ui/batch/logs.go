package batch

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"

	"iflow/internal/host/task/roster"
)

// WriteLog copies what a task has printed. With follow it goes on until the task has ended.
func WriteLog(ctx context.Context, w io.Writer, tasks roster.Roster, name string, follow bool) error {
	var written int64
	more := func(roster.Entry) error {
		n, err := copyFrom(w, tasks.LogPath(name), written)
		written += n
		return err
	}
	e, err := tasks.Get(name)
	if err == nil && follow {
		e, err = tasks.Await(ctx, name, more)
	}
	if err != nil {
		return err
	}
	return more(e)
}

func copyFrom(w io.Writer, path string, offset int64) (int64, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) { // it has not started
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	defer file.Close()
	if _, err := file.Seek(offset, io.SeekStart); err != nil {
		return 0, err
	}
	return io.Copy(w, file)
}
