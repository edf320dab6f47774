package diff_test

import (
	"os"
	"slices"
	"testing"

	"konverge/internal/diff"
	"konverge/internal/resource"
	"konverge/internal/schema"
	"konverge/internal/schema/sample"
)

// asRead is a model as AWS would return it: no write-only values, and unordered
// lists in another order.
func asRead(t *schema.Type, value any, at schema.Path) any {
	switch value := value.(type) {
	case resource.Fields:
		read := resource.Fields{}
		for name, child := range value {
			if path := at.Child(name); !path.Covered(t.WriteOnly) {
				read[name] = asRead(t, child, path)
			}
		}
		return read
	case []any:
		read := make([]any, len(value))
		for i, item := range value {
			read[i] = asRead(t, item, at.Child(schema.Every))
		}
		if t.Root.At(at).Unordered() {
			slices.Reverse(read)
		}
		return read
	}
	return value
}

func bound(t *schema.Type, spec resource.Fields) resource.Fields {
	b, _ := schema.Bind("", t, spec, schema.BindOptions{})
	return b.Model
}

func TestAPatchLeavesNoDifference(t *testing.T) {
	catalog, stride := schema.Builtin(), 8
	if archive := os.Getenv("KONVERGE_SCHEMAS"); archive != "" {
		var err error
		if catalog, err = schema.LoadArchive(archive); err != nil {
			t.Fatal(err)
		}
		stride = 1
	}
	patched := 0
	for i, name := range catalog.TypeNames() {
		if i%stride != 0 {
			continue
		}
		if typ, _ := catalog.Type(name); typ.Provisionable() {
			t.Run(name, func(t *testing.T) { patched += converge(t, typ, int64(i)) })
		}
	}
	if t.Logf("%d patches applied", patched); patched < 100 {
		t.Error("too few")
	}
}

// converge takes a resource from one sample spec to a near one, and to an unrelated one.
func converge(t *testing.T, typ *schema.Type, seed int64) (patched int) {
	spec, err := sample.Spec(typ, seed)
	if err != nil {
		t.Skip(err)
	}
	applied := bound(typ, spec)
	live := asRead(typ, applied, nil).(resource.Fields)
	if result := diff.Compare(typ, diff.Input{Desired: applied, Applied: applied, Live: live}); len(result.Changes) > 0 {
		t.Fatalf("unchanged, it differs: %+v", result.Changes)
	}
	near, _ := sample.Change(typ, spec, seed)
	far, _ := sample.Spec(typ, seed+1000)
	for i, next := range []resource.Fields{near, far} {
		if next == nil {
			continue
		}
		desired := bound(typ, next)
		result := diff.Compare(typ, diff.Input{Desired: desired, Applied: applied, Live: live})
		replaces := slices.ContainsFunc(result.Changes, func(c diff.Change) bool { return c.Recreation == diff.Always })
		if i == 0 && (replaces || len(result.Changes) == 0) {
			t.Errorf("from %s to %s: %+v", resource.Encode(applied), resource.Encode(desired), result.Changes)
		}
		if len(result.Changes) == 0 {
			continue
		}
		after := apply(t, live, result.Patch)
		for _, path := range typ.CreateOnly {
			was, _ := path.Get(live)
			if is, _ := path.Get(after); !replaces && !slices.Contains(path, schema.Every) && resource.Digest(was) != resource.Digest(is) {
				t.Errorf("%s touches %s", resource.Encode(result.Patch), path)
			}
		}
		again := diff.Compare(typ, diff.Input{Desired: desired, Applied: desired, Live: asRead(typ, after, nil).(resource.Fields)})
		if patched++; len(again.Changes) > 0 {
			t.Errorf("after %s: %+v", resource.Encode(result.Patch), again.Changes)
		}
	}
	return patched
}
