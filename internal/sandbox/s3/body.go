package s3

import (
	"bytes"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"hash"
	"hash/crc32"
	"hash/crc64"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"konverge/internal/sandbox/wire"
)

const checksumPrefix = "X-Amz-Checksum-"

var digests = map[string]func() hash.Hash{
	"Content-Md5":                md5.New,
	checksumPrefix + "Crc32":     func() hash.Hash { return crc32.NewIEEE() },
	checksumPrefix + "Crc32c":    func() hash.Hash { return crc32.New(crc32.MakeTable(crc32.Castagnoli)) },
	checksumPrefix + "Crc64nvme": func() hash.Hash { return crc64.New(crc64.MakeTable(0x9a6c9329ac4bc9b5)) },
	checksumPrefix + "Sha1":      sha1.New,
	checksumPrefix + "Sha256":    sha256.New,
}

var contentHeaders = []string{"Cache-Control", "Content-Disposition", "Content-Encoding", "Content-Language", "Content-Type", "Expires"}

func etagOf(body []byte) string { return fmt.Sprintf(`"%x"`, md5.Sum(body)) }

// content reads an upload's body and the headers to store with it, and checks its checksums.
func (c *call) content() (*version, error) {
	body, header := c.Body, c.header.Clone()
	if strings.HasPrefix(header.Get("X-Amz-Content-Sha256"), "STREAMING-") {
		var err error
		if body, err = decodeChunks(body, header); err != nil {
			return nil, err
		}
	}
	stored, err := storedHeaders(header)
	if err != nil {
		return nil, err
	}
	for name, newHash := range digests {
		want := header.Get(name)
		if want == "" {
			continue
		}
		h := newHash()
		h.Write(body)
		if base64.StdEncoding.EncodeToString(h.Sum(nil)) != want {
			return nil, wire.Errorf("BadDigest", "The %s you specified did not match the calculated checksum.", name)
		}
		if strings.HasPrefix(name, checksumPrefix) {
			stored.Set(name, want)
		}
	}
	return &version{body: body, etag: etagOf(body), header: stored}, nil
}

func storedHeaders(header http.Header) (http.Header, error) {
	stored, metadata := http.Header{"Content-Type": {"binary/octet-stream"}}, 0
	for name := range header {
		value := header.Get(name)
		if name == "Content-Encoding" {
			value = strings.Trim(strings.ReplaceAll(strings.Join(header[name], ","), "aws-chunked", ""), ", ")
		}
		if key, ok := strings.CutPrefix(name, "X-Amz-Meta-"); ok {
			metadata += len(key) + len(value)
			stored.Set(name, value)
		} else if value != "" && slices.Contains(contentHeaders, name) {
			stored.Set(name, value)
		}
	}
	if metadata > 2048 {
		return nil, wire.Errorf("MetadataTooLarge", "Your metadata headers exceed the maximum allowed metadata size")
	}
	return stored, nil
}

// decodeChunks undoes the aws-chunked encoding and adds its trailers to header.
func decodeChunks(data []byte, header http.Header) (body []byte, err error) {
	newline := []byte("\r\n")
	for {
		line, rest, _ := bytes.Cut(data, newline)
		digits, _, _ := strings.Cut(string(line), ";")
		size, err := strconv.ParseUint(digits, 16, 31)
		if err != nil || int(size) > len(rest) {
			return nil, wire.Errorf("IncompleteBody", "The request body terminated unexpectedly")
		}
		body, data = append(body, rest[:size]...), bytes.TrimPrefix(rest[size:], newline)
		if size == 0 {
			break
		}
	}
	for line := range strings.Lines(string(data)) {
		if name, value, ok := strings.Cut(line, ":"); ok {
			header.Set(name, strings.TrimSpace(value))
		}
	}
	return body, nil
}
