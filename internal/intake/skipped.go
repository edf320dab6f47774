package intake

import (
	"context"
	"errors"
	"slices"
	"strings"

	"konverge/internal/bucket"
	"konverge/internal/manifest"
	"konverge/internal/resource"
)

// maxSkipped is how many unread versions are searched. With more, what they
// might have asked for is unknown, and the deletions are held.
const maxSkipped = 20

// skipped is what the versions of a file that were never put in force said
// about deletion. Somebody who uploads "abandon" and then deletes the file must
// not lose the resource because ingest saw only the delete.
type skipped struct {
	guards   map[resource.Key]resource.Guard
	abandons map[resource.Key]bool
	// unclear is set when a version's wishes cannot be read.
	unclear bool
}

func (in *ingest) readSkipped(ctx context.Context, current string) (skipped, error) {
	versions, err := in.Manifests.VersionsAfter(ctx, in.file.Key, in.file.GoodVersionID, maxSkipped+1)
	if err != nil {
		return skipped{}, err
	}
	found := skipped{map[resource.Key]resource.Guard{}, map[resource.Key]bool{}, len(versions) > maxSkipped}
	for _, version := range versions {
		if version == current {
			continue
		}
		object, err := in.Manifests.Get(ctx, in.file.Key, version, manifest.MaxFileSize)
		if errors.Is(err, bucket.ErrNotFound) {
			continue
		}
		if err != nil {
			return skipped{}, err
		}
		file := manifest.Read(object.Key, object.Data)
		found.unclear = found.unclear || garbledPolicy(file, object.Data)
		for _, document := range file.Documents {
			if _, newer := found.guards[document.Key]; !newer {
				found.abandons[document.Key] = document.Policy.Deletion == resource.DeletionAbandon
			}
			found.guards[document.Key] = found.guards[document.Key].With(document.Policy.Guard())
		}
	}
	return found, nil
}

// garbledPolicy reports whether a rejected version tried to say how to delete.
func garbledPolicy(file manifest.File, data []byte) bool {
	return slices.ContainsFunc(resource.Errors(file.Problems), func(p resource.Problem) bool {
		if p.Code == manifest.CodeInvalidAnnotation {
			return strings.Contains(p.Path+p.Message, "deletion-policy")
		}
		return p.Code == manifest.CodeSyntax && (manifest.Mentions(data, "abandon") || manifest.Mentions(data, "protect"))
	})
}

func (s skipped) honour(r *resource.Record) {
	r.Guard = r.Guard.With(s.guards[r.Key])
	if s.abandons[r.Key] {
		r.Desired.Policy.Deletion = resource.DeletionAbandon
	}
	if s.unclear && r.Desired.Policy.Deletion != resource.DeletionAbandon {
		r.Guard.Protect = true
	}
}
