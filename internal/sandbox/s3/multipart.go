package s3

import (
	"crypto/md5"
	"encoding/xml"
	"fmt"
	"net/http"
	"strconv"

	"konverge/internal/sandbox/wire"
)

const minPartBytes = 5 << 20

type upload struct {
	bucket, key string
	header      http.Header
	parts       map[int]*version
}

func (s *Service) createUpload(c *call) (*wire.Response, error) {
	if err := c.bucket.allow(c.Request, "s3:PutObject", c.key, nil); err != nil {
		return nil, err
	}
	header, err := storedHeaders(c.header)
	if err != nil {
		return nil, err
	}
	id := s.world.Hex(48)
	s.uploads[id] = &upload{c.bucketName, c.key, header, map[int]*version{}}
	return xmlReply("InitiateMultipartUploadResult", struct {
		Bucket, Key string
		ID          string `xml:"UploadId"`
	}{c.bucketName, c.key, id}), nil
}

func (s *Service) upload(c *call, action string) (*upload, error) {
	u := s.uploads[c.query.Get("uploadId")]
	if u == nil || u.bucket != c.bucketName || u.key != c.key {
		return nil, wire.StatusErrorf(http.StatusNotFound, "NoSuchUpload", "The specified upload does not exist.")
	}
	return u, c.bucket.allow(c.Request, action, c.key, nil)
}

func (s *Service) uploadPart(c *call) (*wire.Response, error) {
	u, err := s.upload(c, "s3:PutObject")
	if err != nil {
		return nil, err
	}
	number, _ := strconv.Atoi(c.query.Get("partNumber"))
	if number < 1 || number > 10000 {
		return nil, wire.Errorf("InvalidArgument", "Part number must be an integer between 1 and 10000, inclusive")
	}
	if c.Operation == "UploadPartCopy" {
		return s.copyPart(c, u, number)
	}
	part, err := c.content()
	if err != nil {
		return nil, err
	}
	u.parts[number] = part
	reply := &wire.Response{Status: http.StatusOK, Header: part.header.Clone()}
	reply.Header.Set("Etag", part.etag)
	return reply, nil
}

func (s *Service) copyPart(c *call, u *upload, number int) (*wire.Response, error) {
	source, err := s.copySource(c)
	if err != nil {
		return nil, err
	}
	piece := &wire.Response{Header: http.Header{}, Body: source.body}
	if err := narrow(piece, c.header.Get("X-Amz-Copy-Source-Range")); err != nil {
		return nil, err
	}
	u.parts[number] = &version{body: piece.Body, etag: etagOf(piece.Body)}
	return xmlReply("CopyPartResult", struct{ ETag string }{u.parts[number].etag}), nil
}

func (s *Service) completeUpload(c *call) (*wire.Response, error) {
	u, err := s.upload(c, "s3:PutObject")
	if err != nil {
		return nil, err
	}
	var in struct {
		Part []struct {
			PartNumber int
			ETag       string
		}
	}
	if xml.Unmarshal(c.Body, &in) != nil || len(in.Part) == 0 {
		return nil, errMalformedXML
	}
	whole, sums := &version{header: u.header}, md5.New()
	for i, listed := range in.Part {
		part := u.parts[listed.PartNumber]
		switch {
		case part == nil || !part.matches(listed.ETag):
			return nil, wire.Errorf("InvalidPart", "One or more of the specified parts could not be found.")
		case i > 0 && listed.PartNumber <= in.Part[i-1].PartNumber:
			return nil, wire.Errorf("InvalidPartOrder", "The list of parts was not in ascending order.")
		case i < len(in.Part)-1 && len(part.body) < minPartBytes:
			return nil, wire.Errorf("EntityTooSmall", "Your proposed upload is smaller than the minimum allowed size")
		}
		sum := md5.Sum(part.body)
		sums.Write(sum[:])
		whole.body = append(whole.body, part.body...)
	}
	whole.etag = fmt.Sprintf(`"%x-%d"`, sums.Sum(nil), len(in.Part))
	reply, err := s.write(c, whole, xmlReply("CompleteMultipartUploadResult", struct{ Bucket, Key, ETag string }{u.bucket, u.key, whole.etag}))
	if err == nil {
		delete(s.uploads, c.query.Get("uploadId"))
	}
	return reply, err
}

func (s *Service) abortUpload(c *call) (*wire.Response, error) {
	if _, err := s.upload(c, "s3:AbortMultipartUpload"); err != nil {
		return nil, err
	}
	delete(s.uploads, c.query.Get("uploadId"))
	return emptyReply(http.StatusNoContent), nil
}
