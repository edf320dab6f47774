package intake

import (
	"slices"
	"time"

	"konverge/internal/resource"
)

// Declare puts one file's declaration into a record. The first file to declare
// a resource governs it, and the others wait their turn.
func Declare(r *resource.Record, one Resource, now time.Time) {
	d := one.Declaration
	if r.Declared() && r.Desired.File != d.File {
		if i := rivalIndex(r, d.File); i >= 0 {
			d.DiffersSince = r.Rivals[i].DiffersSince
			r.Rivals[i] = d
		} else {
			r.Rivals = append(r.Rivals, d)
		}
	} else {
		if hold := holdFor(r, one, now); hold != r.Hold {
			r.Hold, r.Due = hold, now
		}
		enforce(r, d, now)
	}
	timeRivals(r, now)
}

// Undeclare takes one file's declaration out of a record. A rival that has
// differed from it since before longAgo takes over only after approval.
func Undeclare(r *resource.Record, file string, longAgo, now time.Time) {
	switch i := rivalIndex(r, file); {
	case i >= 0:
		r.Rivals = slices.Delete(r.Rivals, i, i+1)
	case !r.Declared() || r.Desired.File != file:
	case len(r.Rivals) > 0:
		next := r.Rivals[0]
		r.Takeover = r.Takeover || !next.DiffersSince.IsZero() && next.DiffersSince.Before(longAgo)
		next.DiffersSince, r.Rivals = time.Time{}, r.Rivals[1:]
		enforce(r, next, now)
		timeRivals(r, now)
	default:
		r.Deletion, r.Approval, r.Hold, r.Due = &resource.Deletion{Since: now}, nil, resource.Hold{}, now
		r.SetState(resource.Deleting, "no file declares it", now)
	}
}

func enforce(r *resource.Record, d resource.Declaration, now time.Time) {
	old := r.Desired
	changed := !r.Exists() || old.Digest != d.Digest
	if !r.Exists() {
		r.CreatedAt = now
	}
	if changed {
		r.Generation++
	}
	// Tightening holds from this write on. Only an approval loosens.
	r.Desired, r.Guard = d, r.Guard.With(d.Policy.Guard())
	switch {
	case changed || r.Deletion != nil || old.Confined() != d.Confined() || old.Partial() != d.Partial():
		r.Deletion, r.Approval, r.Due = nil, nil, now
		r.SetState(r.Moving(), "queued", now)
	case r.State.Reason == resource.InvalidSpec && (old.File != d.File || resource.Digest(old.Positions) != resource.Digest(d.Positions)):
		r.Due = now // The message names a file and a line.
	}
}

func rivalIndex(r *resource.Record, file string) int {
	return slices.IndexFunc(r.Rivals, func(d resource.Declaration) bool { return d.File == file })
}

func timeRivals(r *resource.Record, now time.Time) {
	for i := range r.Rivals {
		switch rival := &r.Rivals[i]; {
		case rival.Digest == r.Desired.Digest:
			rival.DiffersSince = time.Time{}
		case rival.DiffersSince.IsZero():
			rival.DiffersSince = now
		}
	}
}

// filesOf lists the files that declare a record, the one in force first.
func filesOf(r *resource.Record) []string {
	if !r.Declared() {
		return nil
	}
	files := []string{r.Desired.File}
	for _, rival := range r.Rivals {
		files = append(files, rival.File)
	}
	return files
}
