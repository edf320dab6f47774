package sample_test

import (
	"errors"
	"os"
	"regexp"
	"testing"

	"github.com/dlclark/regexp2/v2"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"konverge/internal/resource"
	"konverge/internal/schema"
	"konverge/internal/schema/sample"
)

type backtracking struct{ *regexp2.Regexp }

func (b backtracking) MatchString(text string) bool {
	matched, _ := b.Regexp.MatchString(text)
	return matched
}

func compilePattern(pattern string) (jsonschema.Regexp, error) {
	if re, err := regexp2.Compile(pattern); err == nil {
		return backtracking{re}, nil
	}
	return regexp.MustCompile(""), nil
}

// oracle is an independent validator of a provider schema.
func oracle(raw []byte) (*jsonschema.Schema, error) {
	doc, err := resource.Decode[resource.Fields](raw)
	if err != nil {
		return nil, err
	}
	delete(doc, "$schema")
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft7)
	compiler.UseRegexpEngine(compilePattern)
	if err := compiler.AddResource("type.json", doc); err != nil {
		return nil, err
	}
	return compiler.Compile("type.json")
}

func check(t *schema.Type, raw []byte) (changed bool, err error) {
	validator, err := oracle(raw)
	if err != nil {
		return false, err
	}
	valid := func(spec resource.Fields) error {
		bound, _ := schema.Bind("", t, spec, schema.BindOptions{})
		return validator.Validate(bound.Model)
	}
	spec, err := sample.Spec(t, 1)
	if err != nil {
		return false, err
	}
	if again, _ := sample.Spec(t, 1); resource.Digest(again) != resource.Digest(spec) {
		return false, errors.New("the same seed gave another spec")
	}
	next, changed := sample.Change(t, spec, 1)
	if err = valid(spec); err == nil && changed {
		err = valid(next)
	}
	return changed, err
}

func TestSamplesPassAnIndependentValidator(t *testing.T) {
	catalog, stride := schema.Builtin(), 12
	if archive := os.Getenv("KONVERGE_SCHEMAS"); archive != "" {
		var err error
		if catalog, err = schema.LoadArchive(archive); err != nil {
			t.Fatal(err)
		}
		stride = 1
	}
	var total, passed, updatable, changes int
	for i, name := range catalog.TypeNames() {
		if i%stride != 0 {
			continue
		}
		typ, _ := catalog.Type(name)
		if !typ.Provisionable() {
			continue
		}
		raw, _ := catalog.Raw(name)
		changed, err := check(typ, raw)
		if total++; err != nil {
			t.Logf("%s: %.300v", name, err)
		} else {
			passed++
		}
		if typ.Has("update") {
			updatable++
		}
		if changed {
			changes++
		}
	}
	t.Logf("%d of %d types valid; %d of %d with an update handler changed", passed, total, changes, updatable)
	if passed*100 < total*99 || changes*100 < updatable*90 {
		t.Error("too few")
	}
}
