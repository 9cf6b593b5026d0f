package decklog_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// What is exported is kept for good, so it changes only along with this list.
func TestExportedAPIIsTheOneOnRecord(t *testing.T) {
	var got []string
	for _, dir := range []string{".", "mcpsdk", "mcpgo"} {
		names, _ := filepath.Glob(filepath.Join(dir, "*.go")) // the pattern is valid
		for _, name := range names {
			if strings.HasSuffix(name, "_test.go") {
				continue
			}
			file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.SkipObjectResolution)
			if err != nil {
				t.Fatal(err)
			}
			for _, line := range exports(file) {
				got = append(got, file.Name.Name+"."+line+"\n")
			}
		}
	}
	slices.Sort(got)
	want, err := os.ReadFile("testdata/api.txt")
	if text := strings.Join(got, ""); err != nil || text != strings.ReplaceAll(string(want), "\r\n", "\n") {
		t.Errorf("testdata/api.txt (%v) differs from what is exported:\n%s", err, text)
	}
}

func exports(file *ast.File) (lines []string) {
	add := func(owner string, name *ast.Ident, what string) {
		if name.IsExported() && (owner == "" || ast.IsExported(owner)) {
			lines = append(lines, owner+name.Name+" "+what)
		}
	}
	ast.Inspect(file, func(node ast.Node) bool {
		switch n := node.(type) {
		case *ast.FuncDecl:
			owner := ""
			if n.Recv != nil {
				owner = strings.TrimPrefix(types.ExprString(n.Recv.List[0].Type), "*") + "."
			}
			add(owner, n.Name, types.ExprString(n.Type))
			return false
		case *ast.ValueSpec:
			for i, name := range n.Names {
				if n.Values == nil {
					add("", name, "value")
				} else {
					add("", name, "= "+types.ExprString(n.Values[i]))
				}
			}
		case *ast.TypeSpec:
			add("", n.Name, "type")
			if s, ok := n.Type.(*ast.StructType); ok {
				for _, field := range s.Fields.List {
					for _, name := range field.Names {
						add(n.Name.Name+".", name, types.ExprString(field.Type))
					}
				}
			}
		}
		return true
	})
	return lines
}
