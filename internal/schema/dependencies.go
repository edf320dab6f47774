package schema

import (
	"slices"

	"konverge/internal/manifest"
	"konverge/internal/resource"
)

// Dependencies are the resources that a record's declaration names, in order.
func Dependencies(r *resource.Record) ([]resource.Key, []resource.Problem) {
	references, problems := manifest.References(Expand(r.Key.Kind, r.Desired.Spec), r.Key.Namespace)
	keys := slices.Clone(r.Desired.Policy.DependsOn)
	for _, ref := range references {
		if ref.Source == manifest.FromResource {
			keys = append(keys, ref.Target)
		}
	}
	slices.SortFunc(keys, resource.Key.Compare)
	return slices.Compact(keys), problems
}
