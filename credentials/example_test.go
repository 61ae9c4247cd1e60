package credentials_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/wayout/wayout/credentials"
)

func ExampleMerge() {
	config := []byte(`{"cloud": "AzurePublicCloud", "aadClientSecret": "stale"}`)
	source := credentials.Map(map[string][]byte{
		"azure_client_id":     []byte("my-app"),
		"azure_client_secret": []byte("s3cret\n"),
	})
	result, err := credentials.Merge(context.Background(), credentials.Azure(credentials.AzureOptions{}), config, source)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result)
	fmt.Println(string(result.Bytes())) // what belongs in the file, not in a log
	// Output:
	// from the map: added aadClientId, replaced aadClientSecret
	// {"cloud": "AzurePublicCloud", "aadClientSecret": "s3cret", "aadClientId": "my-app"}
}

func ExampleAzure() {
	config := []byte("aadClientSecret: stale\nuseManagedIdentityExtension: true\n")
	source := credentials.Map(map[string][]byte{
		"azure_client_id":            []byte("my-app"),
		"azure_tenant_id":            []byte("my-tenant"),
		"azure_federated_token_file": []byte("/var/run/secrets/token"),
	})
	cloud := credentials.Azure(credentials.AzureOptions{DisableManagedIdentity: true})
	result, err := credentials.Merge(context.Background(), cloud, config, source)
	if err != nil {
		log.Fatal(err)
	}
	for _, change := range result.Changes() {
		fmt.Println(change)
	}
	// Output:
	// added aadClientId
	// added tenantId
	// added aadFederatedTokenFile
	// added useFederatedWorkloadIdentityExtension
	// cleared aadClientSecret
	// cleared useManagedIdentityExtension
}

// A mounted Secret comes first here, and the environment serves pods that have none.
func ExampleEnv() {
	environ := []string{"AZURE_CLIENT_ID=my-app", "AZURE_CLIENT_SECRET=s3cret"} // or os.Environ()
	result, err := credentials.Merge(context.Background(), credentials.Azure(credentials.AzureOptions{}), nil,
		credentials.Dir("testdata/not-mounted"), credentials.Env(environ))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Source())
	// Output: the environment
}

func ExampleDir() {
	values, err := credentials.Dir("testdata/cases/az-null/secret").Read(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(values)
	// Output: map[azure_client_id:[hidden] azure_client_secret:[hidden] azure_tenant_id:[hidden]]
}

func ExampleMap() {
	data := map[string][]byte{"azure_client_id": []byte("my-app")} // or a Kubernetes Secret's Data
	values, err := credentials.Map(data).Read(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(values["azure_client_id"].Reveal())
	// Output: my-app
}

func ExampleNewSecret() {
	s := credentials.NewSecret("s3cret")
	fmt.Printf("%v %#v %s\n", s, s, s.Reveal())
	// Output: [hidden] [hidden] s3cret
}

func ExampleResult_Redacted() {
	config := []byte("location: westeurope\naadClientCertPassword: hunter2\n")
	source := credentials.Env([]string{"AZURE_CLIENT_ID=my-app", "AZURE_CLIENT_SECRET=s3cret"})
	result, err := credentials.Merge(context.Background(), credentials.Azure(credentials.AzureOptions{}), config, source)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(result.Redacted())
	// Output:
	// {
	//   "aadClientCertPassword": "[hidden]",
	//   "aadClientId": "my-app",
	//   "aadClientSecret": "[hidden]",
	//   "location": "westeurope"
	// }
}

func ExampleSecretError() {
	source := credentials.Env([]string{"AZURE_CLIENT_SECRET=s3cret"})
	_, err := credentials.Merge(context.Background(), credentials.Azure(credentials.AzureOptions{}), nil, source)
	var refusal *credentials.SecretError
	if errors.As(err, &refusal) {
		fmt.Println(refusal.Keys)
		fmt.Println(refusal)
	}
	// Output:
	// [azure_client_id]
	// credentials from the environment: azure_client_id is missing or empty
}

func ExampleConfigError() {
	config := []byte("{\n  \"aadClientSecret\": \"cut off")
	source := credentials.Env([]string{"AZURE_CLIENT_ID=my-app", "AZURE_CLIENT_SECRET=s3cret"})
	_, err := credentials.Merge(context.Background(), credentials.Azure(credentials.AzureOptions{}), config, source)
	var refusal *credentials.ConfigError
	if errors.As(err, &refusal) {
		fmt.Printf("azure.json:%d: %s\n", refusal.Line, refusal.Reason)
	}
	// Output: azure.json:2: it is not valid JSON or YAML: found unexpected end of stream
}
