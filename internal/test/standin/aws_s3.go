package standin

import (
	"fmt"
	"net/http"
	"strings"
)

// S3 answers HeadBucket and an empty ListObjectsV2, with the bucket in the path.
type S3 struct {
	Region string // of this endpoint; the buckets are in AWSBucketRegion
	Terse  bool   // it leaves out the region header, as some compatible stores do
}

func (s S3) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/xml")
	refuse := func(status int, code, more string) {
		w.WriteHeader(status)
		fmt.Fprintf(w, "<Error><Code>%s</Code><Message>%s</Message>%s</Error>", code, http.StatusText(status), more)
	}
	bucket := strings.Trim(r.URL.Path, "/")
	if bucket != AWSBucket && bucket != AWSClosedBucket {
		refuse(http.StatusNotFound, "NoSuchBucket", "")
		return
	}
	if !s.Terse {
		w.Header().Set("X-Amz-Bucket-Region", AWSBucketRegion)
	}
	switch signature := readAWSSignature(r, "s3", nil); {
	case s.Region != AWSBucketRegion:
		refuse(http.StatusMovedPermanently, "PermanentRedirect", "<Endpoint>"+bucket+".s3."+AWSBucketRegion+".amazonaws.com</Endpoint>")
	case signature.present && signature.region != s.Region:
		refuse(http.StatusBadRequest, "AuthorizationHeaderMalformed", "<Region>"+s.Region+"</Region>")
	case signature.expired:
		refuse(http.StatusBadRequest, "ExpiredToken", "<Token-0>"+AWSExpiredToken+"</Token-0>")
	case signature.caller == "", !signature.valid, bucket == AWSClosedBucket:
		refuse(http.StatusForbidden, "AccessDenied", "")
	default:
		fmt.Fprintf(w, "<ListBucketResult><Name>%s</Name><KeyCount>0</KeyCount><IsTruncated>false</IsTruncated></ListBucketResult>", bucket)
	}
}
