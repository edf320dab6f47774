package s3

import (
	"encoding/base64"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"konverge/internal/sandbox/iam"
	"konverge/internal/sandbox/wire"
)

const maxKeys = 1000

type listed struct {
	Key                string
	VersionID          string `xml:"VersionId,omitempty"`
	IsLatest           *bool
	LastModified       string
	ETag, StorageClass string `xml:",omitempty"`
	Size               *int
}

// listing is a page of either kind of list, in the making.
type listing struct {
	Name, Prefix            string
	Delimiter, EncodingType string `xml:",omitempty"`
	MaxKeys, KeyCount       int
	IsTruncated             bool

	NextContinuationToken, NextKeyMarker string `xml:",omitempty"`
	NextVersionIDMarker                  string `xml:"NextVersionIdMarker,omitempty"`

	Contents, Version, DeleteMarker []listed
	CommonPrefixes                  []struct{ Prefix string }

	lastKey, lastVersion string
}

func (l *listing) encode(text string) string {
	if l.EncodingType != "url" {
		return text
	}
	return strings.ReplaceAll(url.QueryEscape(text), "%2F", "/")
}

// admit counts one more entry, unless the page is full.
func (l *listing) admit(key, versionID string) bool {
	if l.KeyCount == l.MaxKeys {
		l.IsTruncated = l.MaxKeys > 0
		return false
	}
	l.KeyCount++
	l.lastKey, l.lastVersion = key, versionID
	return true
}

func (l *listing) describe(key string, v *version) listed {
	entry := listed{Key: l.encode(key), LastModified: wire.ISO(v.modified)}
	if !v.deleteMarker {
		entry.ETag, entry.StorageClass, entry.Size = v.etag, "STANDARD", new(len(v.body))
	}
	return entry
}

// list walks the keys from start on. shown picks an object's versions, and add files each.
func (c *call) list(action, start string, shown func(*object) []*version, add func(*listing, *object, *version)) (*listing, error) {
	prefix, delimiter := c.query.Get("prefix"), c.query.Get("delimiter")
	if err := c.bucket.allow(c.Request, action, "", iam.Keys{"s3:prefix": {prefix}}); err != nil {
		return nil, err
	}
	l := &listing{Name: c.bucketName, EncodingType: c.query.Get("encoding-type"), MaxKeys: maxKeys}
	l.Prefix, l.Delimiter = l.encode(prefix), l.encode(delimiter)
	if c.query.Has("max-keys") {
		n, err := strconv.Atoi(c.query.Get("max-keys"))
		if err != nil || n < 0 {
			return nil, wire.Errorf("InvalidArgument", "Provided max-keys not an integer or within integer range")
		}
		l.MaxKeys = min(n, maxKeys)
	}
	c.bucket.objects.Ascend(&object{key: max(start, prefix)}, func(o *object) bool {
		rest, ok := strings.CutPrefix(o.key, prefix)
		if !ok {
			return false
		}
		versions := shown(o)
		if folder, _, nested := strings.Cut(rest, delimiter); nested && delimiter != "" && len(versions) > 0 {
			return l.addFolder(prefix+folder+delimiter, start)
		}
		for _, v := range slices.Backward(versions) {
			if !l.admit(o.key, v.id) {
				return false
			}
			add(l, o, v)
		}
		return true
	})
	return l, nil
}

func (l *listing) addFolder(folder, start string) (more bool) {
	if folder == l.lastKey || folder == start {
		return true
	}
	if !l.admit(folder, "") {
		return false
	}
	l.CommonPrefixes = append(l.CommonPrefixes, struct{ Prefix string }{l.encode(folder)})
	return true
}

func (s *Service) listObjects(c *call) (*wire.Response, error) {
	start := c.query.Get("start-after")
	if c.query.Has("continuation-token") {
		key, err := base64.StdEncoding.DecodeString(c.query.Get("continuation-token"))
		if start = string(key); err != nil || start == "" {
			return nil, wire.Errorf("InvalidArgument", "The continuation token provided is incorrect")
		}
	}
	l, err := c.list("s3:ListBucket", start, func(o *object) []*version {
		if o.key == start || o.latest().deleteMarker {
			return nil
		}
		return []*version{o.latest()}
	}, func(l *listing, o *object, v *version) { l.Contents = append(l.Contents, l.describe(o.key, v)) })
	if err != nil {
		return nil, err
	}
	if l.IsTruncated {
		l.NextContinuationToken = base64.StdEncoding.EncodeToString([]byte(l.lastKey))
	}
	return xmlReply("ListBucketResult", l), nil
}

func (s *Service) listVersions(c *call) (*wire.Response, error) {
	start, startVersion := c.query.Get("key-marker"), c.query.Get("version-id-marker")
	if start == "" && startVersion != "" {
		return nil, wire.Errorf("InvalidArgument", "A version-id marker cannot be specified without a key marker.")
	}
	l, err := c.list("s3:ListBucketVersions", start, func(o *object) []*version {
		if o.key != start {
			return o.versions
		}
		return o.versions[:max(0, slices.IndexFunc(o.versions, func(v *version) bool { return v.id == startVersion }))]
	}, func(l *listing, o *object, v *version) {
		entry := l.describe(o.key, v)
		entry.VersionID, entry.IsLatest = v.id, new(v == o.latest())
		if v.deleteMarker {
			l.DeleteMarker = append(l.DeleteMarker, entry)
		} else {
			l.Version = append(l.Version, entry)
		}
	})
	if err != nil {
		return nil, err
	}
	if l.IsTruncated {
		l.NextKeyMarker, l.NextVersionIDMarker = l.encode(l.lastKey), l.lastVersion
	}
	return xmlReply("ListVersionsResult", l), nil
}
