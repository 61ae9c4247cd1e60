package doctor

import (
	"crypto/tls"

	"github.com/wayout/wayout/internal/pemcerts"
	"github.com/wayout/wayout/internal/textfile"
)

const maxFileSize = 16 << 20

func readConfig(path string) ([]byte, error) {
	config, err := textfile.Read(path, maxFileSize)
	if err != nil {
		return nil, err
	}
	return textfile.Decode(config)
}

// trustingOnly returns TLS settings whose roots are the CAs in a file.
func trustingOnly(path string) (*tls.Config, error) {
	bundle, err := textfile.Read(path, maxFileSize)
	if err != nil {
		return nil, err
	}
	roots, err := pemcerts.Pool(bundle)
	return &tls.Config{RootCAs: roots}, err
}
