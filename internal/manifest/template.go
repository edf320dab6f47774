package manifest

import (
	"errors"
	"fmt"
	"path"
	"strings"

	"konverge/internal/resource"
)

// MaxTemplateSize is CloudFormation's limit on a template in S3.
const MaxTemplateSize = 1 << 20

// TemplateKey is the key that a manifest's templatePath names.
func TemplateKey(file, templatePath string) (string, error) {
	key := path.Join(path.Dir(file), templatePath)
	if path.IsAbs(templatePath) || key == "." || key == ".." || strings.HasPrefix(key, "../") || len(key) > 1024 {
		return "", errors.New("it must be a path inside the manifest bucket, relative to the manifest")
	}
	if namespace, confined := resource.Confinement(file); confined && !strings.HasPrefix(key, "namespaces/"+namespace+"/") {
		return "", fmt.Errorf("a file under namespaces/%s/ may read templates only under that prefix", namespace)
	}
	return key, nil
}
