package policy

import (
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/decklog/decklog/internal/meaning"
)

// shapes are the fields of what paths, commands and statements hold. With them
// a misspelt field is a fault of the file, and not a refusal of every call.
var shapes = map[string]map[string]*types.Type{
	"Path": {
		"path": cel.StringType, "names": stringList, "read": cel.BoolType, "changed": cel.BoolType,
		"in_project": cel.BoolType, "temporary": cel.BoolType,
	},
	"Command": {"program": cel.StringType, "subcommand": cel.StringType, "flags": stringList, "args": stringList, "dir": cel.StringType},
	"Statement": {
		"verb": cel.StringType, "object": cel.StringType, "tables": stringList, "targets": stringList,
		"reads": cel.BoolType, "routines": stringList,
	},
}

var stringList = cel.ListType(cel.StringType)

// shapeProvider tells CEL's checker of the shapes. When a condition runs they are maps.
type shapeProvider struct{ types.Provider }

func (p shapeProvider) FindStructType(name string) (*types.Type, bool) {
	if shapes[name] == nil {
		return p.Provider.FindStructType(name)
	}
	return types.NewTypeTypeWithParam(cel.ObjectType(name)), true
}

func (p shapeProvider) FindStructFieldType(name, field string) (*types.FieldType, bool) {
	if shapes[name] == nil {
		return p.Provider.FindStructFieldType(name, field)
	}
	t, ok := shapes[name][field]
	return &types.FieldType{Type: t}, ok
}

func readingVariables() []cel.EnvOption {
	return []cel.EnvOption{
		cel.Variable("paths", cel.ListType(cel.ObjectType("Path"))),
		cel.Variable("commands", cel.ListType(cel.ObjectType("Command"))),
		cel.Variable("statements", cel.ListType(cel.ObjectType("Statement"))),
		cel.Variable("hosts", stringList),
		func(env *cel.Env) (*cel.Env, error) {
			return cel.CustomTypeProvider(shapeProvider{env.CELTypeProvider()})(env)
		},
	}
}

var readingNames = [...]string{"paths", "commands", "statements", "hosts"}

// errUnread is the value of whatever could not be read. CEL carries it as far
// as it matters, so an unknown file that is only read stops no rule about changes.
func errUnread() ref.Val { return types.NewErr("this part of the call cannot be read") }

// lister makes CEL's lists from a reading.
type lister struct {
	unread  ref.Val
	partial bool // it has used unread
}

type fields map[string]any

func (l *lister) list(r *reading, name string) ref.Val {
	var items []ref.Val
	add := func(f fields) { items = append(items, types.NewStringInterfaceMap(types.DefaultTypeAdapter, f)) }
	switch name {
	case "paths":
		for _, a := range r.Accesses {
			f := fields{"path": l.text(a.Path), "names": l.texts(a.Names), "read": a.Read, "changed": a.Changed, "in_project": a.InProject, "temporary": a.Temporary}
			if a.Path == meaning.Unknown {
				f["in_project"], f["temporary"] = l.unread, l.unread
			}
			add(f)
		}
	case "commands":
		for _, c := range r.Commands {
			add(fields{"program": c.Program, "subcommand": l.text(c.Subcommand), "flags": l.texts(c.Flags), "args": l.texts(c.Args), "dir": l.text(c.Dir)})
		}
	case "statements":
		for _, s := range r.Statements {
			if strings.Contains(s.Verb, meaning.Unknown) {
				items = append(items, l.text(s.Verb))
				continue
			}
			add(fields{"verb": s.Verb, "object": s.Object, "tables": l.texts(s.Tables), "targets": l.texts(s.Targets), "reads": s.Reads, "routines": l.texts(s.Routines)})
		}
	case "hosts":
		items = l.values(r.Hosts)
	}
	if r.Opaque {
		items = append(items, l.text(meaning.Unknown))
	}
	return types.NewRefValList(types.DefaultTypeAdapter, items)
}

func (l *lister) text(s string) ref.Val {
	if strings.Contains(s, meaning.Unknown) {
		l.partial = true
		return l.unread
	}
	return types.String(s)
}

func (l *lister) values(list []string) []ref.Val {
	values := make([]ref.Val, len(list))
	for i, s := range list {
		values[i] = l.text(s)
	}
	return values
}

func (l *lister) texts(list []string) ref.Val {
	return types.NewRefValList(types.DefaultTypeAdapter, l.values(list))
}

// named resolves paths, commands, statements and hosts.
func (v *variables) named(name string) (ref.Val, bool) {
	i := slices.Index(readingNames[:], name)
	if i < 0 {
		return nil, false
	}
	if v.lists[i] != nil {
		return v.lists[i], true
	}
	r := v.call.read(v.gaps != nil)
	l := lister{unread: errUnread()}
	if r.redacted {
		l.unread = types.NewUnknown(0, nil)
	}
	list := l.list(r, name)
	if r.redacted && l.partial {
		v.gaps.met = true // and not kept, so that the next condition learns it too
	} else {
		v.lists[i] = list
	}
	return list, true
}
