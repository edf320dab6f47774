package main

import (
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"konverge/internal/resource"
)

type operation struct {
	Op, Path string
	Value    any
}

// undoPatches takes back what cfn-lint changed in AWS's schema, as far as its
// patches tell. They suit templates, and refuse things that Cloud Control accepts.
func undoPatches(doc resource.Fields, folder, typeName string) error {
	slug := strings.ToLower(strings.ReplaceAll(typeName, "::", "_"))
	for _, group := range []string{"extensions", "providers"} {
		files, _ := filepath.Glob(filepath.Join(folder, "patches", group, "all", slug, "*.json"))
		for _, file := range slices.Backward(files) {
			patch, err := readJSON[[]operation](file)
			if err != nil {
				return err
			}
			for i, op := range slices.Backward(patch) {
				undo(doc, op, patch[:i])
			}
		}
	}
	return nil
}

// constraints are the keywords whose removal only widens what a schema accepts.
var constraints = strings.Fields(`enum pattern format minLength maxLength minimum maximum minItems maxItems uniqueItems
	minProperties maxProperties required anyOf oneOf allOf dependencies additionalProperties`)

func undo(doc resource.Fields, op operation, earlier []operation) {
	parent, key := locate(doc, op.Path)
	applied := parent != nil && (op.Op == "remove" && parent[key] == nil || reflect.DeepEqual(parent[key], op.Value))
	if op.Op == "test" || !applied {
		return
	}
	// A patch that tests a value before it changes it has recorded the original.
	for _, before := range earlier {
		if before.Op == "test" && before.Path == op.Path {
			parent[key] = before.Value
			return
		}
	}
	switch {
	case op.Op == "remove":
	case slices.Contains(constraints, key) && op.Path != "/required" && op.Path != "/additionalProperties":
		delete(parent, key)
	case op.Op == "add" && key == "properties" && op.Path != "/properties":
		// Fields given to free-form JSON would have their keys re-cased.
		delete(parent, key)
	}
}

// locate finds the object that holds what a pointer names.
func locate(doc resource.Fields, pointer string) (resource.Fields, string) {
	unescape := strings.NewReplacer("~1", "/", "~0", "~").Replace
	segments := strings.Split(strings.TrimPrefix(pointer, "/"), "/")
	for _, segment := range segments[:len(segments)-1] {
		doc, _ = doc[unescape(segment)].(resource.Fields)
	}
	return doc, unescape(segments[len(segments)-1])
}
