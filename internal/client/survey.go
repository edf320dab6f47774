package client

import (
	"context"
	"slices"
	"strings"
	"sync"

	"konverge/internal/api"
	"konverge/internal/manifest"
	"konverge/internal/resource"
	"konverge/internal/schema"
)

// Survey is the manifests that are not in force as they stand in the bucket.
type Survey struct{ Unread, Rejected []string }

// Survey looks at the files that may declare resources of a namespace, or at all for "".
// A caller who is confined to the namespace sees those under its prefix.
func (c *Client) Survey(ctx context.Context, namespace string) (Survey, error) {
	found, err := c.Store.Survey(ctx, c.Manifests)
	if Denied(err) && namespace != "" {
		return c.surveyReports(ctx, namespace)
	}
	unrelated := func(file string) bool {
		home, confined := resource.Confinement(file)
		return !manifest.HasManifestExtension(file) || confined && namespace != "" && home != namespace
	}
	survey := Survey{Rejected: slices.DeleteFunc(found.Rejected, unrelated)}
	for _, file := range found.Unread {
		if !unrelated(file.Key) {
			survey.Unread = append(survey.Unread, file.Key)
		}
	}
	return survey, err
}

func (c *Client) surveyReports(ctx context.Context, namespace string) (Survey, error) {
	files, err := c.Files(ctx, "namespaces/"+namespace+"/")
	if err != nil {
		return Survey{}, err
	}
	// A file whose deletion is unread is in no listing, but its records still name it.
	entries, err := c.Records(ctx, namespace, "")
	if err != nil {
		return Survey{}, err
	}
	for _, entry := range entries {
		if entry.Declared() && entry.Desired.Confined() {
			files = append(files, entry.Desired.File)
		}
	}
	files = slices.Compact(slices.Sorted(slices.Values(files)))
	var lock sync.Mutex
	var survey Survey
	err = Each(ctx, files, func(ctx context.Context, file string) error {
		version, err := c.Version(ctx, file)
		if err != nil {
			return err
		}
		report, err := c.Report(ctx, file)
		lock.Lock()
		defer lock.Unlock()
		if report.VersionID != version {
			survey.Unread = append(survey.Unread, file)
		} else if report.Verdict == api.Rejected {
			survey.Rejected = append(survey.Rejected, file)
		}
		return err
	})
	slices.Sort(survey.Unread)
	slices.Sort(survey.Rejected)
	return survey, err
}

// Files lists the keys under a prefix that have a manifest's extension.
func (c *Client) Files(ctx context.Context, prefix string) ([]string, error) {
	objects, err := c.Manifests.List(ctx, prefix)
	var files []string
	for _, object := range objects {
		if manifest.HasManifestExtension(object.Key) {
			files = append(files, object.Key)
		}
	}
	return files, err
}

// Home is the one namespace that all the keys are confined to, or "".
func Home(files ...string) string {
	if len(files) == 0 {
		return ""
	}
	home, confined := resource.Confinement(files[0])
	if !confined || slices.ContainsFunc(files, func(file string) bool { return !strings.HasPrefix(file, "namespaces/"+home+"/") }) {
		return ""
	}
	return home
}

// TemplateUsers lists the manifests whose stacks take their template from one of the keys.
func (c *Client) TemplateUsers(ctx context.Context, templates []string) ([]string, error) {
	if len(templates) == 0 {
		return nil, nil
	}
	var users []string
	for _, kind := range []string{schema.KindStack, schema.KindStackSet} {
		entries, err := c.Records(ctx, "", kind)
		if home := Home(templates...); Denied(err) && home != "" {
			entries, err = c.Records(ctx, home, kind)
		}
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if template := entry.Desired.Template; entry.Declared() && template != nil && slices.Contains(templates, template.Key) {
				users = append(users, entry.Desired.File)
			}
		}
	}
	slices.Sort(users)
	return slices.Compact(users), nil
}
