package objects

import (
	"bytes"
	"context"
	"crypto/sha1"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
)

// Suspect reports whether a read has met damage since the last [DB.DropDamaged].
func (db *DB) Suspect() bool { return db.suspect }

// Damaged returns the packs whose checksums are wrong, or whose indexes cannot be read.
func (db *DB) Damaged(ctx context.Context) (names []string, err error) {
	entries, err := os.ReadDir(db.dir)
	for _, entry := range entries {
		name, isPack := strings.CutSuffix(entry.Name(), ".pack")
		if isPack && ctx.Err() == nil && (db.packs[name] == nil || !db.intact(name+".pack") || !db.intact(name+".idx")) {
			names = append(names, name)
		}
	}
	return names, errors.Join(err, ctx.Err())
}

// intact checks a pack or an index against the checksum that it ends in.
func (db *DB) intact(name string) bool {
	file, err := os.Open(filepath.Join(db.dir, name))
	if err != nil {
		return false
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return false
	}
	sum := sha1.New()
	_, errBody := io.CopyN(sum, file, info.Size()-sha1.Size)
	stated, err := io.ReadAll(file)
	return errBody == nil && err == nil && bytes.Equal(stated, sum.Sum(nil))
}

// DropDamaged rewrites the damaged packs without the objects that cannot be read, so
// that those count as missing and can be stored again. It returns how many packs there were.
func (db *DB) DropDamaged(ctx context.Context) (int, error) {
	names, err := db.Damaged(ctx)
	if err != nil {
		return 0, err
	}
	var loaded []string
	for _, name := range names {
		if db.packs[name] != nil && db.intact(name+".idx") {
			loaded = append(loaded, name)
		} else if err := db.reindex(name); err != nil {
			return 0, err
		}
	}
	err = db.rewrite(loaded, func(id plumbing.Hash) bool { return db.Copy(io.Discard, id) == nil })
	db.suspect = false
	return len(names), err
}

// reindex makes a pack's index anew. If the pack is damaged too, both are dropped.
func (db *DB) reindex(name string) error {
	if db.packs[name] != nil {
		db.forget(name)
	}
	path := filepath.Join(db.dir, name)
	file, err := os.OpenFile(path+".pack", os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	index, err := indexPack(file)
	if err != nil {
		return errors.Join(os.Remove(path+".idx"), os.Remove(path+".pack"))
	}
	_, err = db.publish(file, index)
	return err
}
