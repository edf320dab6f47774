package intake

import (
	"time"

	"konverge/internal/api"
	"konverge/internal/bucket"
	"konverge/internal/resource"
)

const (
	// plainHold is how long a plain upload of a manifest or its template waits for the other.
	plainHold = 10 * time.Second
	// applyHold is how long a template from `konverge apply` waits for its manifest.
	applyHold = 2 * time.Minute
)

// delivery is which `konverge apply`, if any, uploaded a manifest and its template.
type delivery struct{ manifest, template string }

func deliveryOf(manifest, template bucket.Object) delivery {
	return delivery{manifest.Metadata[api.ChangeMetadata], template.Metadata[api.ChangeMetadata]}
}

// holdFor keeps a new template from being deployed with old parameters, or the reverse.
func holdFor(r *resource.Record, one Resource, now time.Time) resource.Hold {
	d, old, by := one.Declaration, r.Desired, one.delivery
	if d.Template == nil || by.manifest != "" && by.manifest == by.template {
		return resource.Hold{}
	}
	newSpec := resource.Digest(old.Spec) != resource.Digest(d.Spec)
	newTemplate := old.Template != nil && old.Template.SHA256 != d.Template.SHA256
	waiting := now.Before(r.Hold.Until)
	switch {
	case newSpec && newTemplate, newTemplate && old.Template.Missing:
		return resource.Hold{}
	case waiting && (newTemplate && r.Hold.ForTemplate || newSpec && !r.Hold.ForTemplate):
		return resource.Hold{}
	case newTemplate && by.template != "":
		return resource.Hold{Until: now.Add(applyHold)}
	case newTemplate:
		return resource.Hold{Until: now.Add(plainHold)}
	case newSpec && by.manifest != "":
		return resource.Hold{} // `apply` uploads templates first.
	case newSpec:
		return resource.Hold{Until: now.Add(plainHold), ForTemplate: true}
	}
	return r.Hold
}
