package engine

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"konverge/internal/bucket"
	"konverge/internal/manifest"
	"konverge/internal/resource"
	"konverge/internal/store"
)

const (
	// holdRecheck is how soon a hold that nothing announces the end of is looked at again.
	holdRecheck = time.Minute
	// maxRejectedReads bounds the rejected files searched for one deletion. More hold it unread.
	maxRejectedReads = 50
)

type datedSurvey struct {
	store.Survey
	at time.Time
}

// holdForFiles blocks until a good read of the bucket shows that no file declares the record.
func (s *step) holdForFiles(ctx context.Context) error {
	r := s.record
	afterGrace := func(survey datedSurvey) bool { return !survey.at.Before(r.Deletion.Since.Add(s.Grace)) }
	survey, err := s.survey.get(struct{}{}, afterGrace, func() (datedSurvey, error) {
		at := s.Now()
		survey, err := s.Store.Survey(ctx, s.Manifests)
		return datedSurvey{survey, at}, err
	})
	if err != nil {
		return err
	}
	for _, file := range survey.Unread {
		if s.mayDeclare(file.Key) {
			return resource.Block(resource.DeletionHeld, "%s has not been read yet and may declare it", s.fileName(file.Key)).Within(holdRecheck)
		}
	}
	file, err := s.firstMention(ctx, survey.Rejected, true, r.Key.Name)
	if file != "" {
		return resource.Block(resource.DeletionHeld, "%s is rejected and may declare it; fix or delete that file", s.fileName(file)).After(holdRecheck)
	}
	if err == nil {
		file, err = s.firstMention(ctx, survey.Foreign, false, r.Key.Name, r.Key.Kind)
	}
	if file != "" {
		return resource.Block(resource.DeletionHeld, "%s has its kind and name under another apiVersion, and so is ignored; fix or delete that file", s.fileName(file)).After(holdRecheck)
	}
	return err
}

// firstMention is the first of the files that holds all the words, or "". With
// orUnread, a file counts if it is too large to search, or one too many.
func (s *step) firstMention(ctx context.Context, files []string, orUnread bool, words ...string) (string, error) {
	for i, key := range slices.DeleteFunc(slices.Clone(files), func(key string) bool { return !s.mayDeclare(key) }) {
		if i == maxRejectedReads && orUnread {
			return key, nil
		}
		object, err := s.Manifests.Get(ctx, key, "", manifest.MaxFileSize)
		switch {
		case errors.Is(err, bucket.ErrNotFound):
		case err != nil:
			return "", err
		case object.Data == nil && orUnread, !slices.ContainsFunc(words, func(word string) bool { return !manifest.Mentions(object.Data, word) }):
			return key, nil
		}
	}
	return "", nil
}

func (s *step) mayDeclare(file string) bool {
	namespace, confined := resource.Confinement(file)
	return manifest.HasManifestExtension(file) && (!confined || namespace == s.record.Key.Namespace)
}

// fileName names a file, unless that would tell a tenant of files outside its prefix.
func (s *step) fileName(file string) string {
	if _, confined := resource.Confinement(file); s.record.Desired.Confined() && !confined {
		return "a file outside namespaces/"
	}
	return file
}

func (s *step) holdForDependents(ctx context.Context) error {
	r := s.record
	// What has nothing in AWS only waits for a provider or a namespace, and does not use it.
	counts := func(other *resource.Record) bool {
		return !r.Key.Global() || other.Pinned() || other.Key.Global() && other.Declared()
	}
	user, err := s.findDependent(ctx, counts)
	switch {
	case err != nil || user == nil:
		return err
	case user.Declared():
		return resource.Block(resource.InUse, "%s still uses it; remove that use, or declare this again", s.stranger(user.Key)).After(wakeBackstop)
	}
	return resource.Block(resource.Deleting, "waiting for %s, which uses it, to be deleted first", s.stranger(user.Key)).After(wakeBackstop)
}

// holdForSuccessor blocks while a declared resource wants the record's object.
// With onlyRenames, one that would adopt it does not count.
func (s *step) holdForSuccessor(ctx context.Context, onlyRenames bool) error {
	r := s.record
	if r.Key.Global() {
		return nil
	}
	var blocked error
	err := s.eachPending(ctx, func(other *resource.Record) bool {
		switch who := s.stranger(other.Key); {
		case other.Desired.Policy.RenamedFrom == r.Key && !other.Pinned() && !other.EverOwned:
			blocked = resource.Block(resource.DeletionHeld, "%s is renamed from it and has yet to take over", who).After(holdRecheck)
		case !onlyRenames && slices.ContainsFunc(r.Objects(), func(object resource.Object) bool { return wants(other, r, object) }):
			blocked = resource.Block(resource.DeletionHeld, "%s names the same AWS object; if that is its new name, give it the annotation %srenamed-from: %s",
				who, resource.AnnotationPrefix, r.Key).After(holdRecheck)
		}
		return blocked == nil
	})
	return errors.Join(err, blocked)
}

func (s *step) eachPending(ctx context.Context, visit func(*resource.Record) bool) error {
	r := s.record
	typeName := r.TypeName
	if typeName == "" {
		typeName = r.Desired.TypeName
	}
	keys, err := s.Store.Pending(ctx, typeName)
	if err != nil {
		return err
	}
	return s.getAll(ctx, keys, func(other *resource.Record) bool { return other.Key == r.Key || !other.Declared() || visit(other) })
}

// claimant is a declared record that wants one of this record's objects, or nil.
func (s *step) claimant(ctx context.Context, object resource.Object) (found *resource.Record, err error) {
	err = s.eachPending(ctx, func(other *resource.Record) bool {
		if wants(other, s.record, object) {
			found = other
		}
		return found == nil
	})
	return found, err
}

// wants reports whether a declared record names, or may name, another's object.
func wants(other, r *resource.Record, object resource.Object) bool {
	named := other.Wants
	if adopt := other.Desired.Policy.AdoptIdentifier; adopt == object.Identifier || slices.Contains(object.Names, adopt) {
		return true
	}
	mentions := func(value string) bool {
		return resource.AnyString(other.Desired.Spec, func(text string) bool { return text == value })
	}
	if named.Generation != other.Generation {
		// Its spec is not bound yet, so only the text can tell.
		return other.State.Reason != resource.ProviderNotAllowed &&
			(mentions(object.Identifier) || slices.ContainsFunc(object.Names, mentions) || sharesName(other.Desired.Spec, r.Desired.Spec))
	}
	if resource.ClaimOn(other.Target, other.TypeName, "") != resource.ClaimOn(r.Target, r.TypeName, "") {
		return false
	}
	unnamed := named.Identifier == "" && len(named.Names) == 0
	return named.Identifier == object.Identifier || len(named.Names) > 0 && slices.Equal(named.Names, object.Names) ||
		other.State.Reason == resource.AlreadyExists && (unnamed && len(object.Names) == 0 || mentions(object.Identifier))
}

// sharesName reports whether two specs give the same text for a field that ends in "name".
func sharesName(a, b resource.Fields) bool {
	for field, value := range a {
		name, isText := value.(string)
		lower := strings.ToLower(field)
		if isText && strings.HasSuffix(lower, "name") && lower != "typename" && b[field] == name {
			return true
		}
		if inner, ok := value.(resource.Fields); ok && lower == "desiredstate" {
			if other, ok := b[field].(resource.Fields); ok && sharesName(inner, other) {
				return true
			}
		}
	}
	return false
}
