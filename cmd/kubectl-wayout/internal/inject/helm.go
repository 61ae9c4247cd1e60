package inject

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"regexp"
	"slices"
)

// A HelmRecord is the size in bytes of the one Secret in which Helm keeps a release.
type HelmRecord struct {
	// Manifests is what the output takes.
	Manifests int

	// Chart is a guess at what the chart's own files take, which are not in the input:
	// as much as the manifests that they gave, and otherFiles. It is 0 if those are not from Helm.
	Chart int
}

// otherFiles stands for a chart's values, schema, README and crds directory. In three of Argo's charts they take 25 to 152 KiB.
const otherFiles = 160 << 10

// signOfHelm matches what Helm adds to a document for its user, or for a post-renderer.
var signOfHelm = regexp.MustCompile(`# Source: |postrenderer\.helm\.sh/`)

func measureForHelm(documents []*document, output []byte) HelmRecord {
	record := HelmRecord{Manifests: storedSize(string(output))}
	if slices.ContainsFunc(documents, func(d *document) bool { return signOfHelm.Match(d.before) || signOfHelm.Match(d.body) }) {
		var files [][]byte
		for _, d := range documents {
			if !d.isOurs {
				files = append(files, d.body)
			}
		}
		record.Chart = storedSize(files) + otherFiles
	}
	return record
}

// storedSize returns a value's size as Helm stores it: in JSON, compressed, in base64.
func storedSize(value any) int {
	var compressed bytes.Buffer
	// None of these can fail for text and a buffer.
	writer, _ := gzip.NewWriterLevel(&compressed, gzip.BestCompression)
	_ = json.NewEncoder(writer).Encode(value)
	_ = writer.Close()
	return base64.StdEncoding.EncodedLen(compressed.Len())
}
