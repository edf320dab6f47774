package cloudcontrol

import (
	"context"
	"slices"
	"strings"
	"time"

	"konverge/internal/diff"
	"konverge/internal/driver"
	"konverge/internal/resource"
)

const (
	// readLag is how long after a write a read may still show what was before.
	readLag = time.Minute
	// promptRead is how soon after a write a read must be, for its differences to be taken for AWS's doing.
	promptRead = readLag + 30*time.Second
	// maxRewritten bounds status.rewritten, and maxRewrittenValue the characters of a value there.
	maxRewritten      = 20
	maxRewrittenValue = 2000
)

// learn brings the forms up to date with a read. It reports whether the read shows the last write, if there is one to show.
func (s *session) learn(in diff.Input) (forms []resource.Form, showsWrite bool) {
	switch {
	case s.Applied == nil && s.Attempted == nil:
		return diff.Learn(s.typ, in, diff.NoWrite), true
	case s.Written == nil:
		return in.Baseline, true
	}
	// This compares with what was written, and not with what is wanted now: a stale read can match a spec that has been changed back.
	in.Desired = in.Applied
	in.Attempted = nil
	if evidence, ok := s.evidence(in); ok {
		in.Baseline = diff.Learn(s.typ, in, evidence)
	}
	result := diff.Compare(s.typ, in)
	if len(result.Changes) > 0 {
		return in.Baseline, false
	}
	// The forms of earlier values are of no more use. A list that AWS reorders may be in order by chance.
	return slices.DeleteFunc(slices.Clone(in.Baseline), func(form resource.Form) bool {
		return form.Kind != resource.Reordered && !slices.Contains(result.Forms, form)
	}), true
}

// evidence is what the last write says of a read's differences. The later the read, the likelier that somebody else made them.
func (s *session) evidence(in diff.Input) (evidence diff.Evidence, ok bool) {
	written := s.Written
	prompt := !written.SeenLate && s.now().Sub(written.At) <= promptRead
	switch {
	case written.Before == nil:
		// The first release kept no Before. If its writes left the very same differences, only a create shows that they are new values.
		repeated := written.Tries > 1 && written.Fixes == resource.Digest(s.differences(diff.Compare(s.typ, in).Changes))
		if repeated && s.NeverReady {
			return diff.Conclusive, true
		}
		return diff.NoWrite, true
	case !prompt:
		return diff.NoWrite, written.Tries == 1
	case written.Verb == resource.VerbCreate || written.Tries > 1:
		return diff.Conclusive, true
	}
	return diff.AfterUpdate, true
}

// awaitRead doubts, for a while, a read that does not show our last write, or what a create that
// failed may have made. It is nil once that time is over.
func (s *session) awaitRead() *resource.Blocked {
	const waiting = "waiting for a read to show the change"
	var wait *resource.Blocked
	var since time.Time
	switch written, failure := s.Written, s.Failure; {
	case written != nil && written.Verb == resource.VerbCreate:
		wait, since = resource.Block(resource.Creating, waiting), written.At
	case written != nil:
		wait, since = resource.Block(resource.Updating, waiting), written.At
	case failure != nil && failure.Verb == resource.VerbCreate:
		wait, since = resource.Block(resource.Retrying, "%s", failure.Message), failure.At
	default:
		return nil
	}
	age := s.now().Sub(since)
	if age >= readLag {
		return nil
	}
	return wait.After(min(max(age, time.Second), readLag-age))
}

// reportKept tells of the fields that a write removed and that AWS still has. The read may be stale, so it asks for one more.
func (s *session) reportKept(in diff.Input, seen *driver.Observation) {
	kept := diff.StillThere(s.Baseline.Kept, in.Desired, in.Live)
	for _, field := range diff.StillThere(in.Before.Removed, in.Desired, in.Live) {
		if !slices.ContainsFunc(kept, func(known resource.FieldValue) bool { return slices.Equal(known.Path, field.Path) }) {
			kept = append(kept, field)
			seen.LookAgain = readLag
		}
	}
	seen.Baseline.Kept = kept
	if len(kept) == 0 {
		return
	}
	var paths []string
	var listed []any
	for _, field := range kept {
		paths = append(paths, s.specPath(field.Path))
		listed = append(listed, s.specPath(field.Path))
	}
	seen.Status["kept"] = listed
	seen.Status["warning"] = "AWS still has a value for " + strings.Join(paths, ", ") +
		", which the spec no longer declares; unless that is its default, declare the value that you want"
}

// reportRewritten lists the fields that differ only in form, with both values.
func (s *session) reportRewritten(ctx context.Context, rewritten []diff.Change, status resource.Fields) {
	brief := func(value any) any {
		if text := string(resource.Encode(value)); len(text) > maxRewrittenValue {
			return s.Shorten.Text(ctx, text, maxRewrittenValue)
		}
		return value
	}
	var listed []any
	for _, one := range s.differences(rewritten[:min(len(rewritten), maxRewritten)]) {
		listed = append(listed, resource.Fields{"path": one.Path, "wanted": brief(one.Wanted), "found": brief(one.Found)})
	}
	if len(listed) > 0 {
		status["rewritten"] = listed
	}
}
