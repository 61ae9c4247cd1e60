package credentials_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/wayout/wayout/credentials"
)

func ExampleFile() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	file := credentials.File{
		Cloud:   credentials.Azure(credentials.AzureOptions{}),
		Sources: []credentials.Source{credentials.Env([]string{"AZURE_CLIENT_ID=id", "AZURE_CLIENT_SECRET=hunter2"})},
		Config:  filepath.Join(dir, "cloud.conf"),
		Output:  filepath.Join(dir, "merged.conf"),
	}
	if err := os.WriteFile(file.Config, []byte(`{"aadClientId": "old"}`), 0o600); err != nil {
		log.Fatal(err)
	}

	fmt.Println(file.Write(context.Background()))

	// Watch does the same for as long as its context lasts.
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	err = file.Watch(ctx, credentials.WatchOptions{OnUpdate: func(result credentials.Result, err error) {
		fmt.Println(result.Changes(), err)
		stop()
	}})
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// from the environment: replaced aadClientId, added aadClientSecret true <nil>
	// [replaced aadClientId added aadClientSecret] <nil>
}
