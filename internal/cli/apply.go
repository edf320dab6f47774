package cli

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"konverge/internal/api"
	"konverge/internal/cli/render"
	"konverge/internal/client"
	"konverge/internal/client/await"
	"konverge/internal/manifest"
)

const defaultWait = 30 * time.Minute

var errNotInForce = errors.New("a file was rejected or superseded")

type applier struct {
	*session
	opts             CollectOptions
	wait, prune, yes bool
	timeout          time.Duration

	remote   *client.Client
	progress *progress
	// change marks the manifests and templates of this apply as one change.
	change            map[string]string
	uploaded, removed int
}

func applyCommand(s *session) *cobra.Command {
	a := &applier{session: s}
	cmd := &cobra.Command{
		Use:   "apply PATH...",
		Short: "Validate manifests and upload them",
		Long: "Validate files and folders, and upload those that changed, with their templates. If that would undeclare\n" +
			"resources, list them and ask first. With --wait, follow that very version until it is Ready.",
		Example: "  konverge apply --wait .\n  konverge apply --wait --prune --yes infra/\n  konverge apply --prefix namespaces/team-a queues.yaml",
		RunE:    func(cmd *cobra.Command, paths []string) error { return a.run(cmd.Context(), paths) },
	}
	a.opts.AddFlags(cmd)
	cmd.Flags().BoolVar(&a.wait, "wait", false, "wait until every resource is Ready, stalled or held")
	cmd.Flags().DurationVar(&a.timeout, "timeout", defaultWait, "how long to wait")
	addPruneFlag(cmd, &a.prune)
	addYesFlag(cmd, &a.yes)
	return cmd
}

func addPruneFlag(cmd *cobra.Command, prune *bool) {
	cmd.Flags().BoolVar(prune, "prune", false, "also remove the bucket's manifests, under the given folders, that are no longer on disk")
}

func (a *applier) run(ctx context.Context, paths []string) error {
	collection, err := a.collectForUpload(paths, a.opts)
	if err != nil {
		return err
	}
	if err := a.refuseInvalid(collection); err != nil {
		return err
	}
	if a.remote, err = a.connect(ctx); err != nil {
		return err
	}
	p, err := newPush(ctx, a.remote, collection, a.prune)
	if err != nil {
		return err
	}
	if err := readRemote(ctx, a.remote, slices.Concat(p.templates, p.manifests)); err != nil {
		return err
	}
	lost, err := p.losses(ctx, a.remote)
	if err != nil {
		return err
	}
	if len(lost.undeclared) > 0 {
		if err := a.showLosses(ctx, a.remote, p, lost); err != nil {
			return err
		}
		if err := a.confirm(ctx, a.yes, "Go ahead?"); err != nil {
			return err
		}
	}
	a.progress, a.change = a.newProgress(a.remote, a.timeout), map[string]string{api.ChangeMetadata: rand.Text()}
	if err := a.deliver(ctx, p, lost); err != nil {
		a.progress.clear()
		a.errs.Printf("Stopped part-way, with %s uploaded and %d removed. Apply again to send the rest.", render.Plural(a.uploaded, "file"), a.removed)
		if errors.Is(err, errNotInForce) {
			err = nil // The summary shows which file, and why.
		}
		return a.progress.finish(ctx, err)
	}
	a.out.Printf("%s uploaded, %d unchanged, %d removed.", render.Plural(a.uploaded, "file"), len(p.all())-a.uploaded-a.removed, a.removed)
	if !a.wait {
		return nil
	}
	return a.progress.finish(ctx, a.settle(ctx, p, lost))
}

// deliver sends the files in the order that is safe however soon each is read: templates,
// providers and namespaces, what only adds, and last what takes resources away.
func (a *applier) deliver(ctx context.Context, p *push, lost losses) error {
	var settings, adding, losing []*pushed
	for _, f := range p.manifests {
		switch {
		case !f.differs() && !slices.ContainsFunc(f.templates, (*pushed).differs) && f.report.VersionID == f.current.VersionID && f.report.Verdict == api.Accepted:
			a.progress.AddFile(await.File{Key: f.key, Pinned: true, VersionID: f.current.VersionID, Data: f.data, Whole: true})
		case slices.ContainsFunc(f.documents, func(d manifest.Document) bool { return d.Key.Global() }):
			settings = append(settings, f)
		case lost.files[f.key]:
			losing = append(losing, f)
		default:
			adding = append(adding, f)
		}
	}
	changed := func(files []*pushed) []*pushed {
		return slices.DeleteFunc(slices.Clone(files), func(f *pushed) bool { return !f.differs() })
	}
	if err := a.upload(ctx, changed(p.templates), a.change); err != nil {
		return err
	}
	// No manifest of this change follows a stray, so it is not marked as half of one.
	if err := a.upload(ctx, changed(p.strays), nil); err != nil {
		return err
	}
	sent := false
	for _, stage := range [][]*pushed{settings, adding, losing} {
		if len(stage) == 0 {
			continue
		}
		if err := a.awaitAccepted(ctx, sent); err != nil {
			return err
		}
		if err := a.upload(ctx, stage, a.change); err != nil {
			return err
		}
		sent = true
	}
	if err := a.awaitAccepted(ctx, sent && len(p.pruned) > 0); err != nil {
		return err
	}
	return a.remove(ctx, p.pruned)
}

// awaitAccepted holds the next stage until all that has been sent is in force.
func (a *applier) awaitAccepted(ctx context.Context, needed bool) error {
	if !needed {
		return nil
	}
	err := a.progress.Read(ctx)
	a.progress.clear()
	if err == nil && await.Count(a.progress.Rows(), await.Failed) > 0 {
		return errNotInForce
	}
	return err
}

func (a *applier) upload(ctx context.Context, files []*pushed, metadata map[string]string) error {
	before := map[*pushed]string{}
	for _, f := range files {
		before[f] = f.current.VersionID
	}
	err := client.Each(ctx, files, func(ctx context.Context, f *pushed) error {
		version, err := a.remote.Manifests.Put(ctx, f.key, f.data, metadata)
		if err == nil && version == "" {
			return fmt.Errorf("versioning is off for s3://%s, and konverge needs it", a.remote.Manifests.Name)
		}
		if err == nil {
			f.current.VersionID = version
		}
		return err
	})
	for _, f := range files {
		if f.current.VersionID != before[f] {
			a.uploaded++
			a.out.Line(render.Green.Of("uploaded "), render.Plain.Of(f.key))
			if len(f.documents) > 0 {
				a.progress.AddFile(await.File{Key: f.key, Pinned: true, VersionID: f.current.VersionID, Data: f.data, Whole: true})
			}
		}
	}
	return err
}

func (a *applier) remove(ctx context.Context, files []*pushed) error {
	err := client.Each(ctx, files, func(ctx context.Context, f *pushed) error {
		err := a.remote.Manifests.Delete(ctx, f.key)
		if err == nil {
			f.current.VersionID = ""
		}
		return err
	})
	for _, f := range files {
		if f.current.VersionID == "" {
			a.removed++
			a.out.Line(render.Red.Of("removed  "), render.Plain.Of(f.key))
			a.progress.AddFile(await.File{Key: f.key, Pinned: true})
		}
	}
	return err
}

func (a *applier) settle(ctx context.Context, p *push, lost losses) error {
	for _, f := range slices.Concat(p.templates, p.strays) {
		a.progress.Uploaded[f.key] = fmt.Sprintf("%x", sha256.Sum256(f.data))
	}
	for _, f := range p.strays {
		a.progress.AddFile(await.File{Key: f.key, Pinned: true, VersionID: f.current.VersionID, Data: f.data})
	}
	users, err := a.remote.TemplateUsers(ctx, keysOf(p.strays))
	if err != nil {
		return err
	}
	for _, user := range users {
		if !a.progress.HasFile(user) {
			a.progress.AddFile(await.File{Key: user, Whole: true})
		}
	}
	for key := range lost.undeclared {
		a.progress.AddResource(key, await.ToLeave)
	}
	return a.progress.Settle(ctx)
}
