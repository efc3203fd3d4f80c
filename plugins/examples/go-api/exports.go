package main

// Finds the exported names in a Go file.

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"strings"
)

type export struct {
	file string
	line int
	// name is of the form `Type.Method` for a method.
	name string
	// signature is a function's type without its parameters' names, or else `type`, `var` or `const`.
	signature string
}

func exportsOf(file string, source []byte) []export {
	positions := token.NewFileSet()
	// With a syntax error, the parser still gives what it could read. Finding such errors is the checks' job.
	tree, _ := parser.ParseFile(positions, file, source, parser.SkipObjectResolution)
	if tree.Name.Name == "main" {
		return nil
	}
	var exports []export
	add := func(owner string, name *ast.Ident, signature string) {
		if name.IsExported() && (owner == "" || token.IsExported(owner)) {
			line := positions.PositionFor(name.Pos(), false).Line
			exports = append(exports, export{file, line, owner + name.Name, signature})
		}
	}
	for _, declaration := range tree.Decls {
		switch declaration := declaration.(type) {
		case *ast.FuncDecl:
			add(ownerOf(declaration), declaration.Name, signatureOf(declaration.Type))
		case *ast.GenDecl:
			for _, name := range namesIn(declaration) {
				add("", name, declaration.Tok.String())
			}
		}
	}
	return exports
}

func namesIn(declaration *ast.GenDecl) []*ast.Ident {
	var names []*ast.Ident
	for _, spec := range declaration.Specs {
		switch spec := spec.(type) {
		case *ast.TypeSpec:
			names = append(names, spec.Name)
		case *ast.ValueSpec:
			names = append(names, spec.Names...)
		}
	}
	return names
}

// ownerOf gives `Type.` for a method, and "" for any other function.
func ownerOf(function *ast.FuncDecl) string {
	receivers := typesOf(function.Recv)
	if len(receivers) == 0 {
		return ""
	}
	name, _, _ := strings.Cut(strings.TrimPrefix(receivers[0], "*"), "[")
	return name + "."
}

func signatureOf(function *ast.FuncType) string {
	signature := "func(" + strings.Join(typesOf(function.Params), ", ") + ")"
	switch results := typesOf(function.Results); len(results) {
	case 0:
		return signature
	case 1:
		return signature + " " + results[0]
	default:
		return signature + " (" + strings.Join(results, ", ") + ")"
	}
}

// typesOf gives the type of each parameter, so that `a, b int` and `x int, y int` are the same.
func typesOf(fields *ast.FieldList) []string {
	if fields == nil {
		return nil
	}
	var texts []string
	for _, field := range fields.List {
		for range max(len(field.Names), 1) {
			texts = append(texts, types.ExprString(field.Type))
		}
	}
	return texts
}
