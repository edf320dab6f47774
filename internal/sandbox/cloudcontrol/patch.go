package cloudcontrol

import (
	"maps"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"

	"konverge/internal/sandbox/wire"
)

// patched applies a patch to live, which is what a read of the stored model returns, and checks the result.
func (t *Type) patched(stored, live Model, document string) (Model, error) {
	patch, err := jsonpatch.DecodePatch([]byte(document))
	if err != nil || patch == nil {
		return nil, wire.Invalid("Invalid PatchDocument: it must be a list of RFC 6902 operations")
	}
	if len(patch) == 0 {
		unchanged := clone(stored)
		maps.Copy(unchanged, live)
		return unchanged, nil
	}
	if err := t.refuseReadOnlyPaths(patch); err != nil {
		return nil, err
	}
	result, err := patch.ApplyWithOptions(wire.Marshal(live), &jsonpatch.ApplyOptions{AccumulatedCopySizeLimit: maxDocument})
	if err != nil {
		return nil, wire.Invalid("Invalid patch update: %v", err)
	}
	var desired Model
	if wire.Unmarshal(result, &desired) != nil || desired == nil {
		return nil, wire.Invalid("Invalid patch update: the result is not an object")
	}
	for _, p := range t.doc.ReadOnlyProperties {
		for _, value := range p.values(desired) {
			if !slices.ContainsFunc(p.values(live), func(old any) bool { return same(old, value) }) {
				return nil, readOnly(p)
			}
		}
	}
	if changed := t.CreateOnlyChanges(live, desired); changed != nil {
		return nil, wire.Errorf("NotUpdatableException", "Invalid patch update: createOnlyProperties [%s] cannot be updated", strings.Join(changed, ", "))
	}
	t.keepFixedValues(stored, desired)
	return desired, t.validateChange(stored, desired)
}

func readOnly(p pointer) error {
	return wire.Invalid("Invalid patch update: readOnlyProperties [%s] cannot be updated", p)
}

func (t *Type) refuseReadOnlyPaths(patch jsonpatch.Patch) error {
	for _, operation := range patch {
		written, _ := operation.Path()
		if written != "" && written[0] != '/' {
			return wire.Invalid("Invalid patch update: the path %q does not start with /", written)
		}
		paths := []string{written}
		if from, _ := operation.From(); operation.Kind() == "move" {
			paths = append(paths, from)
		}
		for _, path := range paths {
			for _, p := range t.doc.ReadOnlyProperties {
				if operation.Kind() != "test" && p.covers(strings.Split(path, "/")[1:]) {
					return readOnly(p)
				}
			}
		}
	}
	return nil
}
