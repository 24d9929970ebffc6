//go:build !linux && !darwin

package tree

import (
	"errors"
	"os"
)

func exchange(*os.Root, string, string) error        { return errors.ErrUnsupported }
func renameExclusive(*os.Root, string, string) error { return errors.ErrUnsupported }
func keepOwner(*os.Root, string, string)             {}
