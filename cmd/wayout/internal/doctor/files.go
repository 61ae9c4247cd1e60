package doctor

import (
	"crypto/tls"

	"github.com/wayout/wayout/internal/files"
	"github.com/wayout/wayout/internal/trust"
)

const maxFileSize = 16 << 20

func readConfig(path string) ([]byte, error) {
	config, err := files.Read(path, maxFileSize)
	if err != nil {
		return nil, err
	}
	return files.Decode(config)
}

// trustingOnly returns TLS settings whose roots are the CAs in a file.
func trustingOnly(path string) (*tls.Config, error) {
	bundle, err := files.Read(path, maxFileSize)
	if err != nil {
		return nil, err
	}
	roots, err := trust.Pool(bundle)
	return &tls.Config{RootCAs: roots}, err
}
