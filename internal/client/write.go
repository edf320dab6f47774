package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"konverge/internal/bucket"
)

// Upload replaces a file that is still as it was read, and fails with bucket.ErrChanged otherwise.
// was has no ETag for a file that did not exist.
func (c *Client) Upload(ctx context.Context, key string, was bucket.Object, data []byte, metadata map[string]string) (bucket.Object, error) {
	object, err := c.Manifests.Replace(ctx, key, was.ETag, data, metadata)
	if errors.Is(err, bucket.ErrChanged) {
		// If S3's answer is lost, the SDK's second attempt is refused because of its first.
		now, readErr := c.Current(ctx, key)
		if readErr == nil && now.ETag != was.ETag && now.Data != nil && bytes.Equal(now.Data, data) {
			object, err = now, nil
		}
	}
	if err == nil && object.VersionID == "" {
		return object, fmt.Errorf("versioning is off for s3://%s, and konverge needs it", c.Manifests.Name)
	}
	return object, err
}

// Remove deletes a file that is still as it was read or is already gone, and fails with
// bucket.ErrChanged otherwise.
func (c *Client) Remove(ctx context.Context, key string, was bucket.Object) error {
	if was.ETag == "" {
		return c.Unchanged(ctx, key, was)
	}
	err := c.Manifests.Remove(ctx, key, was.ETag)
	if errors.Is(err, bucket.ErrChanged) {
		return c.Unchanged(ctx, key, bucket.Object{})
	}
	return err
}

// Unchanged fails with bucket.ErrChanged unless a file has the content with which it was read.
func (c *Client) Unchanged(ctx context.Context, key string, was bucket.Object) error {
	now, _, err := optional(ctx, c.Manifests, key, func() (bucket.Object, error) { return c.Manifests.Head(ctx, key) })
	if err == nil && now.ETag != was.ETag {
		return fmt.Errorf("s3://%s/%s: %w", c.Manifests.Name, key, bucket.ErrChanged)
	}
	return err
}
