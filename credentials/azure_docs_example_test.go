package credentials_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/wayout/wayout/credentials"
)

// mergeAzure writes config to output, with the credentials in secretDir.
func mergeAzure(ctx context.Context, config []byte, secretDir, output string) error {
	cloud := credentials.Azure(credentials.AzureOptions{})
	result, err := credentials.Merge(ctx, cloud, config, credentials.Dir(secretDir))
	if err != nil {
		return err
	}
	for _, warning := range result.Warnings() {
		log.Print(warning)
	}
	return os.WriteFile(output, result.Bytes(), 0o600)
}

// A mounted Secret is a directory with one file for each key.
func ExampleMerge_mountedSecret() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	for key, value := range map[string]string{"azure_client_id": "my-app", "azure_client_secret": "s3cret"} {
		if err := os.WriteFile(filepath.Join(dir, key), []byte(value), 0o600); err != nil {
			log.Fatal(err)
		}
	}

	output := filepath.Join(dir, "azure.json")
	if err := mergeAzure(context.Background(), []byte(`{"tenantId": "my-tenant"}`), dir, output); err != nil {
		log.Fatal(err)
	}
	merged, err := os.ReadFile(output)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(string(merged))
	// Output: {"tenantId": "my-tenant", "aadClientId": "my-app", "aadClientSecret": "s3cret"}
}
