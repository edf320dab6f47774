package cli

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"konverge/internal/client/await"
)

// settle waits for all that the apply's files declare, and for all else that they change.
func (c *courier) settle(ctx context.Context) error {
	for _, f := range slices.Concat(c.templates, c.strays) {
		c.progress.Uploaded[f.key] = fmt.Sprintf("%x", sha256.Sum256(f.data))
	}
	for _, f := range c.strays {
		c.progress.AddFile(await.File{Key: f.key, Pinned: true, VersionID: f.current.VersionID, Data: f.data})
	}
	if err := c.addTemplateUsers(ctx); err != nil {
		return err
	}
	for key := range c.lost.undeclared {
		c.progress.AddResource(key, await.ToLeave)
	}
	return c.progress.Settle(ctx)
}

// addTemplateUsers adds the files outside the apply whose stacks take a template from it.
func (c *courier) addTemplateUsers(ctx context.Context) error {
	written := slices.DeleteFunc(slices.Clone(c.templates), func(f *pushed) bool { return !f.written })
	users, err := c.remote.TemplateUsers(ctx, keysOf(slices.Concat(written, c.strays)))
	for _, user := range users {
		if !c.progress.HasFile(user) {
			c.progress.AddFile(await.File{Key: user, Whole: true})
		}
	}
	return err
}
