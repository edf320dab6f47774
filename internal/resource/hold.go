package resource

import "time"

// Hold is a wait for the other half of a change to a manifest and its template.
type Hold struct {
	Until time.Time `json:"until"`
	// ForTemplate is set when the manifest came first.
	ForTemplate bool `json:"forTemplate,omitempty"`
}

// AwaitsOtherHalf is why the record's spec and template may not be deployed together yet, or nil.
func (r *Record) AwaitsOtherHalf(now time.Time) *Blocked {
	if !now.Before(r.Hold.Until) {
		return nil
	}
	return Block(r.Moving(), "waiting briefly in case its manifest and template are changing together").After(r.Hold.Until.Sub(now))
}
