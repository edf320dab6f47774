package s3

import (
	"crypto/md5"
	"fmt"
	"net/http"
)

// Seed puts an object in a bucket before anybody asks.
func (s *Service) Seed(bucket, key string, body []byte) {
	s.push(s.buckets[bucket], key, &version{etag: fmt.Sprintf(`"%x"`, md5.Sum(body)), body: body, header: http.Header{}})
}
