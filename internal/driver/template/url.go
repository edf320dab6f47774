package template

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"konverge/internal/bucket"
)

// object is what an S3 URL names. konverge never fetches the URL itself.
type object struct{ bucket, region, key, versionID string }

var s3Host = regexp.MustCompile(`^(?:(.+)\.)?s3(?:-fips)?(?:\.dualstack)?(?:[.-]([a-z]{2,4}(?:-[a-z]+)+-\d+))?\.amazonaws\.com(?:\.cn)?$`)

func parseURL(address string) (object, bool) {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "https" && u.Scheme != "http" {
		return object{}, false
	}
	host := s3Host.FindStringSubmatch(strings.ToLower(u.Host))
	if host == nil {
		return object{}, false
	}
	o := object{bucket: host[1], region: host[2], key: strings.TrimPrefix(u.Path, "/"), versionID: u.Query().Get("versionId")}
	if o.bucket == "" {
		o.bucket, o.key, _ = strings.Cut(o.key, "/")
	}
	return o, o.bucket != "" && o.key != ""
}

func (o object) url() string {
	suffix := "amazonaws.com"
	if strings.HasPrefix(o.region, "cn-") {
		suffix += ".cn"
	}
	return "https://" + o.bucket + ".s3." + o.region + "." + suffix + "/" + o.key
}

// head follows S3 to the bucket's region, which a URL need not give.
func (o object) head(ctx context.Context, cfg aws.Config) (bucket.Object, error) {
	cfg.Region = cmp.Or(o.region, cfg.Region)
	found, err := bucket.New(cfg, o.bucket).Head(ctx, o.key)
	if reply, ok := errors.AsType[*smithyhttp.ResponseError](err); ok && reply.Response != nil && reply.Response.Response != nil {
		if region := reply.Response.Header.Get("X-Amz-Bucket-Region"); region != "" && region != cfg.Region {
			cfg.Region = region
			return bucket.New(cfg, o.bucket).Head(ctx, o.key)
		}
	}
	return found, err
}
