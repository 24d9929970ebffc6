package limits

import (
	"errors"
	"fmt"
	"go/ast"
	"go/build"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
)

const module = "iflow/"

// source reads declarations from the module's Go files, since most limits are not exported.
type source struct {
	root     string
	files    *token.FileSet
	packages map[string]*types.Package
}

func newSource(root string) *source {
	return &source{root, token.NewFileSet(), map[string]*types.Package{}}
}

// Import checks a package of the module, or time, which is all that a limit is made of.
// It takes the files for Linux, so that the page is the same wherever it is generated.
func (s *source) Import(path string) (*types.Package, error) {
	if known := s.packages[path]; known != nil {
		return known, nil
	}
	linux := build.Default
	linux.GOOS, linux.GOARCH, linux.CgoEnabled = "linux", "amd64", false
	dir := filepath.Join(linux.GOROOT, "src", path)
	if folder, ours := strings.CutPrefix(path, module); ours {
		dir = filepath.Join(s.root, folder)
	} else if path != "time" {
		return nil, errors.ErrUnsupported
	}
	found, err := linux.ImportDir(dir, 0)
	if err != nil {
		return nil, err
	}
	files := make([]*ast.File, len(found.GoFiles))
	for i, name := range found.GoFiles {
		if files[i], err = parser.ParseFile(s.files, filepath.Join(dir, name), nil, parser.SkipObjectResolution); err != nil {
			return nil, err
		}
	}
	// The imports that are left out cause errors. A constant that one of them spoils has no value, which number reports.
	checker := types.Config{Importer: s, IgnoreFuncBodies: true, Error: func(error) {}}
	s.packages[path], _ = checker.Check(path, s.files, files, nil)
	return s.packages[path], nil
}

// declared finds "folder.name" at the top level of its package.
func (s *source) declared(ref string) (types.Object, error) {
	folder, name, _ := strings.Cut(ref, ".")
	pkg, err := s.Import(module + folder)
	if err != nil {
		return nil, err
	}
	object := pkg.Scope().Lookup(name)
	if object == nil {
		return nil, fmt.Errorf("%s does not declare %s", folder, name)
	}
	return object, nil
}

// tag reads "folder.Type.Field:key".
func (s *source) tag(ref string) (string, error) {
	field, key, _ := strings.Cut(ref, ":")
	dot := strings.LastIndex(field, ".")
	owner, err := s.declared(field[:dot])
	if err != nil {
		return "", err
	}
	if fields, ok := owner.Type().Underlying().(*types.Struct); ok {
		for i := range fields.NumFields() {
			if value := reflect.StructTag(fields.Tag(i)).Get(key); value != "" && fields.Field(i).Name() == field[dot+1:] {
				return value, nil
			}
		}
	}
	return "", fmt.Errorf("there is no field %s with the tag %s", field, key)
}

// number returns the value of a constant or of a tag.
func (s *source) number(ref string) (float64, error) {
	if strings.Contains(ref, ":") {
		text, err := s.tag(ref)
		if err != nil {
			return 0, err
		}
		return strconv.ParseFloat(text, 64)
	}
	object, err := s.declared(ref)
	if err != nil {
		return 0, err
	}
	constant, ok := object.(*types.Const)
	if !ok {
		return 0, fmt.Errorf("%s is not a constant", ref)
	}
	return strconv.ParseFloat(constant.Val().String(), 64)
}
