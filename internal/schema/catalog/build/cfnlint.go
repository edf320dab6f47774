package main

import (
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"go.yaml.in/yaml/v3"

	"konverge/internal/resource"
)

var (
	//go:embed handlers.yaml
	handlerFacts []byte
	//go:embed additions.yaml
	additionFacts []byte

	// A region's index is Python, with a line like "AWS::S3::Bucket": "0f3a…".
	indexLine = regexp.MustCompile(`"(\w+::\w+::\w+)": "([0-9a-f]+)"`)
)

// readCfnLint takes each type from us-east-1, or else the first region that has it.
func readCfnLint(folder string) (map[string]resource.Fields, error) {
	regions, _ := filepath.Glob(filepath.Join(folder, "providers", "*.py"))
	schemas := map[string]resource.Fields{}
	for _, region := range slices.Insert(regions, 0, filepath.Join(folder, "providers", "us_east_1.py")) {
		index, err := os.ReadFile(region)
		if err != nil {
			return nil, err
		}
		for _, line := range indexLine.FindAllStringSubmatch(string(index), -1) {
			name := line[1]
			if schemas[name] != nil || name == "AWS::CDK::Metadata" { // That one is no resource type.
				continue
			}
			if schemas[name], err = readJSON[resource.Fields](filepath.Join(folder, "resources", line[2]+".json")); err != nil {
				return nil, err
			}
			if err := undoPatches(schemas[name], folder, name); err != nil {
				return nil, err
			}
		}
	}
	if err := addMissing(schemas); err != nil {
		return nil, err
	}
	return schemas, addHandlers(schemas)
}

func readJSON[T any](file string) (T, error) {
	data, readErr := os.ReadFile(file)
	value, err := resource.Decode[T](data)
	if err != nil {
		return value, fmt.Errorf("%s: %w", file, errors.Join(readErr, err))
	}
	return value, nil
}

func addMissing(schemas map[string]resource.Fields) error {
	var additions map[string]resource.Fields
	if err := yaml.Unmarshal(additionFacts, &additions); err != nil {
		return fmt.Errorf("additions.yaml: %w", err)
	}
	for name, addition := range additions {
		if schemas[name] == nil {
			schemas[name] = resource.Fields{"typeName": name}
		}
		merged, err := jsonpatch.MergePatch(resource.Encode(schemas[name]), resource.Encode(addition))
		if err == nil {
			schemas[name], err = resource.Decode[resource.Fields](merged)
		}
		if err != nil {
			return fmt.Errorf("additions.yaml: %s: %w", name, err)
		}
	}
	return nil
}

func addHandlers(schemas map[string]resource.Fields) error {
	var facts map[string]map[string][]string
	if err := yaml.Unmarshal(handlerFacts, &facts); err != nil {
		return fmt.Errorf("handlers.yaml: %w", err)
	}
	for name, doc := range schemas {
		cut := strings.LastIndex(name, "::")
		is := func(fact string) bool { return slices.Contains(facts[fact][name[:cut]], name[cut+2:]) }
		if is("none") {
			continue
		}
		handlers := resource.Fields{}
		for _, verb := range []string{"create", "read", "update", "delete", "list"} {
			handler := resource.Fields{"permissions": []any{}}
			if verb == "list" && is("list-needs-input") {
				// Which input is not recorded; it is nearly always the parent, which leads the identifier.
				handler["handlerSchema"] = resource.Fields{"properties": resource.Fields{}, "required": []any{parentOf(doc)}}
			}
			if !is("no-" + verb) {
				handlers[verb] = handler
			}
		}
		doc["handlers"] = handlers
	}
	return nil
}

// parentOf is the first identifying property that a caller gives.
func parentOf(doc resource.Fields) string {
	list := func(keyword string) []any {
		items, _ := doc[keyword].([]any)
		return items
	}
	for _, pointer := range slices.Concat(list("primaryIdentifier"), list("createOnlyProperties"), list("required")) {
		if !slices.Contains(list("readOnlyProperties"), pointer) {
			return strings.TrimPrefix(fmt.Sprint(pointer), "/properties/")
		}
	}
	return "Identifier"
}
