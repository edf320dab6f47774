package resource

import "time"

// Hold is a short wait for the other half of a change to a manifest and its template.
type Hold struct {
	Until time.Time `json:"until"`
	// ForTemplate is set when the manifest came first.
	ForTemplate bool `json:"forTemplate,omitempty"`
}

// Partial reports whether the spec and the template are halves of different applies.
func (d Declaration) Partial() bool { return d.Template != nil && d.Template.Partial }

// AwaitsOtherHalf is why the record's spec and template may not be deployed together yet, or nil.
func (r *Record) AwaitsOtherHalf(now time.Time) *Blocked {
	if d := r.Desired; d.Partial() {
		return Block(r.Moving(), "%s and its template %s are not from the same apply, so it waits for an apply of both", d.File, d.Template.Key).
			By(Blocker{Code: CodePartialApply, File: d.File})
	}
	if !now.Before(r.Hold.Until) {
		return nil
	}
	return Block(r.Moving(), "waiting briefly in case its manifest and template are changing together").After(r.Hold.Until.Sub(now))
}
