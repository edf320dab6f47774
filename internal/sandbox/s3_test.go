package sandbox_test

import (
	"context"
	"encoding/json"
	"io"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"konverge/internal/sandbox"
)

var bucket = new(sandbox.ManifestBucket)

func read(client *s3.Client, in *s3.GetObjectInput) string {
	in.Bucket = bucket
	out := must(client.GetObject(ctx, in))
	defer out.Body.Close()
	return string(must(io.ReadAll(out.Body)))
}

func TestS3KeepsVersionsAndAnnouncesThem(t *testing.T) {
	s := start(t, nil)
	client, key := s3.NewFromConfig(s.AWS()), new("a b+é//../c.yaml")
	first := put(s, *bucket, *key, "one")
	put(s, *bucket, *key, "two")
	marker := must(client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: bucket, Key: key}))

	_, err := client.GetObject(ctx, &s3.GetObjectInput{Bucket: bucket, Key: key})
	wantCode(t, err, "NoSuchKey")
	_, err = client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: bucket, Key: key})
	wantCode(t, err, "NotFound")
	_, err = client.GetObject(ctx, &s3.GetObjectInput{Bucket: bucket, Key: key, VersionId: marker.VersionId})
	wantCode(t, err, "MethodNotAllowed")
	equal(t, read(client, &s3.GetObjectInput{Key: key, VersionId: first.VersionId}), "one")
	must(client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: bucket, Key: key, VersionId: marker.VersionId}))
	equal(t, read(client, &s3.GetObjectInput{Key: key, Range: new("bytes=1-")}), "wo")

	var seen []string
	for _, event := range s.Events() {
		var detail struct {
			Object struct{ Key string }
			Type   string `json:"deletion-type"`
		}
		equal(t, json.Unmarshal(event.Detail, &detail), nil)
		equal(t, detail.Object.Key, *key)
		seen = append(seen, event.DetailType+"/"+detail.Type)
	}
	equal(t, seen, []string{"Object Created/", "Object Created/", "Object Deleted/Delete Marker Created", "Object Deleted/Permanently Deleted"})
}

func TestS3ListsInPages(t *testing.T) {
	s := start(t, nil)
	client := s3.NewFromConfig(s.AWS(), func(o *s3.Options) { o.UsePathStyle = true })
	for _, key := range []string{"a", "a", "d/1", "d/2", "e f", "gone/1"} {
		put(s, *bucket, key, key)
	}
	must(client.DeleteObjects(ctx, &s3.DeleteObjectsInput{Bucket: bucket, Delete: &types.Delete{Objects: []types.ObjectIdentifier{{Key: new("gone/1")}}}}))

	var listed []string
	objects := s3.NewListObjectsV2Paginator(client, &s3.ListObjectsV2Input{Bucket: bucket, Delimiter: new("/"), MaxKeys: aws.Int32(1), EncodingType: "url"})
	for objects.HasMorePages() {
		page := must(objects.NextPage(ctx))
		for _, o := range page.Contents {
			listed = append(listed, *o.Key)
		}
		for _, p := range page.CommonPrefixes {
			listed = append(listed, *p.Prefix)
		}
	}
	equal(t, listed, []string{"a", "d/", "e+f"})

	listed = nil
	versions := s3.NewListObjectVersionsPaginator(client, &s3.ListObjectVersionsInput{Bucket: bucket, MaxKeys: aws.Int32(1)})
	for versions.HasMorePages() {
		page := must(versions.NextPage(ctx))
		for _, v := range page.Versions {
			listed = append(listed, *v.Key+map[bool]string{true: "*"}[*v.IsLatest])
		}
		for _, m := range page.DeleteMarkers {
			listed = append(listed, "-"+*m.Key)
		}
	}
	equal(t, listed, []string{"a*", "a", "d/1*", "d/2*", "e f*", "-gone/1", "gone/1"})
}

func TestS3ChecksConditionsAndChecksums(t *testing.T) {
	s := start(t, nil)
	client, key := s3.NewFromConfig(s.AWS()), new("k")
	write := func(in s3.PutObjectInput) error {
		in.Bucket, in.Key, in.Body = bucket, key, strings.NewReader("body")
		_, err := client.PutObject(ctx, &in)
		return err
	}
	wantCode(t, write(s3.PutObjectInput{IfMatch: new(`"0"`)}), "NoSuchKey")
	equal(t, write(s3.PutObjectInput{IfNoneMatch: new("*"), Metadata: map[string]string{"by": "me"}, ChecksumAlgorithm: "CRC64NVME"}), nil)
	wantCode(t, write(s3.PutObjectInput{IfNoneMatch: new("*")}), "PreconditionFailed")
	wantCode(t, write(s3.PutObjectInput{IfMatch: new(`"0"`)}), "PreconditionFailed")
	wantCode(t, write(s3.PutObjectInput{ChecksumCRC32: new("AAAAAA==")}), "BadDigest")

	must(client.CopyObject(ctx, &s3.CopyObjectInput{Bucket: bucket, Key: new("copy"), CopySource: new(*bucket + "/k")}))
	head := must(client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: bucket, Key: new("copy")}))
	equal(t, head.Metadata, map[string]string{"by": "me"})
	equal(t, *head.ContentLength, 4)
	equal(t, head.ContentEncoding, nil)
	_, err := client.GetObject(ctx, &s3.GetObjectInput{Bucket: bucket, Key: key, IfNoneMatch: head.ETag})
	wantCode(t, err, "NotModified")
	equal(t, len(must(client.GetObjectTagging(ctx, &s3.GetObjectTaggingInput{Bucket: bucket, Key: key})).TagSet), 0)
	_, err = client.GetObjectAcl(ctx, &s3.GetObjectAclInput{Bucket: bucket, Key: key})
	wantCode(t, err, "NotModelled")
}

func TestS3DeletesOnACondition(t *testing.T) {
	s := start(t, nil)
	client, key := s3.NewFromConfig(s.AWS()), new("k")
	remove := func(etag, version *string) error {
		_, err := client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: bucket, Key: key, IfMatch: etag, VersionId: version})
		return err
	}
	wantCode(t, remove(new("*"), nil), "NoSuchKey")
	first := put(s, *bucket, *key, "one")
	second := put(s, *bucket, *key, "two")
	wantCode(t, remove(first.ETag, nil), "PreconditionFailed")
	wantCode(t, remove(second.ETag, second.VersionId), "NotImplemented")
	batch := must(client.DeleteObjects(ctx, &s3.DeleteObjectsInput{Bucket: bucket, Delete: &types.Delete{Objects: []types.ObjectIdentifier{{Key: key, ETag: first.ETag}}}}))
	equal(t, *batch.Errors[0].Code, "PreconditionFailed")

	// An ETag follows the content, so the same bytes in a later version still match.
	put(s, *bucket, *key, "two")
	equal(t, remove(second.ETag, nil), nil)
	wantCode(t, remove(second.ETag, nil), "NoSuchKey")
}

func TestS3JoinsParts(t *testing.T) {
	client, key := s3.NewFromConfig(start(t, nil).AWS()), new("big")
	id := must(client.CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{Bucket: bucket, Key: key})).UploadId
	complete := func(bodies ...string) error {
		var parts []types.CompletedPart
		for i, body := range bodies {
			number := new(int32(i + 1))
			part := must(client.UploadPart(ctx, &s3.UploadPartInput{Bucket: bucket, Key: key, UploadId: id, PartNumber: number, Body: strings.NewReader(body)}))
			parts = append(parts, types.CompletedPart{PartNumber: number, ETag: part.ETag})
		}
		_, err := client.CompleteMultipartUpload(ctx, &s3.CompleteMultipartUploadInput{
			Bucket: bucket, Key: key, UploadId: id, MultipartUpload: &types.CompletedMultipartUpload{Parts: parts},
		})
		return err
	}
	wantCode(t, complete("a", "b"), "EntityTooSmall")
	equal(t, complete(strings.Repeat("a", 5<<20), "b"), nil)
	equal(t, read(client, &s3.GetObjectInput{Key: key, Range: new("bytes=-2")}), "ab")
}

func TestS3ObeysPolicies(t *testing.T) {
	var got []string
	s := start(t, map[string]function{"listener": func(ctx context.Context, rt sandbox.Runtime, _ json.RawMessage) (any, error) {
		for _, key := range []string{"open/a.yaml", "open/missing", "closed"} {
			_, err := s3.NewFromConfig(rt.AWS).GetObject(ctx, &s3.GetObjectInput{Bucket: bucket, Key: &key})
			got = append(got, code(err))
		}
		return nil, nil
	}})
	put(s, *bucket, "closed", "")
	put(s, *bucket, "open/a.yaml", "")
	s.Advance(0)
	equal(t, got, []string{"", "AccessDenied", "AccessDenied"})

	_, err := s3.NewFromConfig(must(assume(s.AWS(), otherRole))).GetObject(ctx, &s3.GetObjectInput{Bucket: bucket, Key: new("closed")})
	wantCode(t, err, "AccessDenied")
}
