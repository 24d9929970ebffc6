package main

import (
	"go/token"
	"go/types"
	"strings"
)

// flatten returns a copy of a package in which the types that it takes from internal
// packages are unexported types of its own. To an outsider they are just that: usable,
// but with no name. So apidiff, which knows another package's type by its path alone,
// lets them move or be renamed, and compares their fields and methods.
func flatten(original *types.Package) *types.Package {
	f := &flattener{original, types.NewPackage(original.Path(), original.Name()), map[*types.Named]*types.Named{}}
	for _, name := range original.Scope().Names() {
		if !token.IsExported(name) {
			continue
		}
		var object types.Object
		switch o := original.Scope().Lookup(name).(type) {
		case *types.Const:
			object = types.NewConst(token.NoPos, f.flat, name, f.copy(o.Type()), o.Val())
		case *types.Var:
			object = types.NewVar(token.NoPos, f.flat, name, f.copy(o.Type()))
		case *types.Func:
			object = f.function(o, nil)
		case *types.TypeName:
			if t := f.copy(o.Type()); o.IsAlias() {
				object = types.NewTypeName(token.NoPos, f.flat, name, t)
			} else {
				object = t.(*types.Named).Obj()
			}
		}
		f.flat.Scope().Insert(object)
	}
	return f.flat
}

type flattener struct {
	original, flat *types.Package
	copies         map[*types.Named]*types.Named
}

func (f *flattener) copy(t types.Type) types.Type {
	switch t := types.Unalias(t).(type) {
	case *types.Named:
		return f.named(t)
	case *types.Pointer:
		return types.NewPointer(f.copy(t.Elem()))
	case *types.Slice:
		return types.NewSlice(f.copy(t.Elem()))
	case *types.Array:
		return types.NewArray(f.copy(t.Elem()), t.Len())
	case *types.Map:
		return types.NewMap(f.copy(t.Key()), f.copy(t.Elem()))
	case *types.Chan:
		return types.NewChan(t.Dir(), f.copy(t.Elem()))
	case *types.Signature:
		return f.signature(t, nil)
	case *types.Struct:
		var fields []*types.Var
		var tags []string
		for i := range t.NumFields() {
			field := t.Field(i)
			fields, tags = append(fields, types.NewField(token.NoPos, f.flat, field.Name(), f.copy(field.Type()), field.Embedded())), append(tags, t.Tag(i))
		}
		return types.NewStruct(fields, tags)
	case *types.Interface:
		return f.methodSet(t, nil)
	}
	return t
}

func (f *flattener) methodSet(t *types.Interface, receiver *types.Var) *types.Interface {
	var methods []*types.Func
	for m := range t.Methods() {
		methods = append(methods, f.function(m, receiver))
	}
	return types.NewInterfaceType(methods, nil).Complete()
}

// named leaves a generic type as it is, to be known by its path. Nothing released has one.
func (f *flattener) named(t *types.Named) *types.Named {
	module, _, _ := strings.Cut(f.original.Path(), "/")
	home, name := t.Obj().Pkg(), t.Obj().Name()
	switch {
	case f.copies[t] != nil:
		return f.copies[t]
	case home == nil, t.TypeParams() != nil:
		return t
	case strings.HasPrefix(home.Path(), module+"/") && within(home.Path(), "internal"):
		name = home.Name() + "." + name
	case home != f.original:
		return t
	}
	copied := types.NewNamed(types.NewTypeName(token.NoPos, f.flat, name, nil), nil, nil)
	f.copies[t] = copied
	if methods, ok := t.Underlying().(*types.Interface); ok { // apidiff names a method by its receiver
		copied.SetUnderlying(f.methodSet(methods, types.NewParam(token.NoPos, f.flat, "", copied)))
	} else {
		copied.SetUnderlying(f.copy(t.Underlying()))
	}
	for m := range t.Methods() {
		copied.AddMethod(f.function(m, f.variable(m.Signature().Recv())))
	}
	return copied
}

func (f *flattener) function(original *types.Func, receiver *types.Var) *types.Func {
	return types.NewFunc(token.NoPos, f.flat, original.Name(), f.signature(original.Signature(), receiver))
}

func (f *flattener) signature(s *types.Signature, receiver *types.Var) *types.Signature {
	if s.TypeParams() != nil {
		return s
	}
	return types.NewSignatureType(receiver, nil, nil, f.tuple(s.Params()), f.tuple(s.Results()), s.Variadic())
}

func (f *flattener) tuple(t *types.Tuple) *types.Tuple {
	var variables []*types.Var
	for v := range t.Variables() {
		variables = append(variables, f.variable(v))
	}
	return types.NewTuple(variables...)
}

func (f *flattener) variable(v *types.Var) *types.Var {
	return types.NewParam(token.NoPos, f.flat, v.Name(), f.copy(v.Type()))
}
