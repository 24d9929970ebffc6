package profiles

import (
	"errors"
	"fmt"
	"os"

	"github.com/landlock-lsm/go-landlock/landlock"
	llsyscall "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// CheckLandlock says why this kernel has no usable Landlock, if so.
func CheckLandlock() error {
	switch version, err := llsyscall.LandlockGetABIVersion(); {
	case err != nil:
		return fmt.Errorf("the kernel has no Landlock (%w)", err)
	case version < 2:
		return errors.New("before Linux 5.19, Landlock forbids moving a file to another folder")
	}
	return nil
}

// Landlock confines the calling thread, which must be locked and must have
// no_new_privs set. It also fixes the mount table. Landlock can only add to what
// a path's parent is granted, so taking away is left to the mounts.
func Landlock(grants []Grant) error {
	var rules []landlock.Rule
	for _, g := range grants {
		switch g.Access {
		case Read:
			rules = append(rules, choose(g.Path, landlock.RODirs(g.Path), landlock.ROFiles(g.Path)))
		case Write:
			rules = append(rules, choose(g.Path, landlock.RWDirs(g.Path).WithRefer(), landlock.RWFiles(g.Path)))
		}
	}
	// Version 3 is the last that is about files alone. The namespaces see to the rest.
	fd, flags, err := landlock.V3.BestEffort().NewRulesetFD(rules...)
	if err != nil {
		return fmt.Errorf("landlock: %w", err)
	}
	defer unix.Close(fd)
	if err := llsyscall.LandlockRestrictSelf(fd, flags); err != nil {
		return fmt.Errorf("landlock: %w", err)
	}
	return nil
}

func choose(path string, forDir, forFile landlock.FSRule) landlock.FSRule {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return forDir
	}
	return forFile
}
