import java.io.FileInputStream;
import java.net.HttpURLConnection;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.KeyStore;
import java.security.cert.CertificateFactory;
import java.time.Duration;
import java.util.concurrent.Callable;
import javax.net.ssl.HttpsURLConnection;
import javax.net.ssl.SSLContext;
import javax.net.ssl.TrustManagerFactory;

/** Java's two clients; all.sh describes the output. */
public class Call {
    public static void main(String[] urls) throws Exception {
        for (String url : urls) {
            SSLContext cluster = url.contains("/readyz") ? trusting(System.getenv("CLUSTER_CA")) : null;
            report("java-urlconnection", url, () -> {
                HttpURLConnection connection = (HttpURLConnection) URI.create(url).toURL().openConnection();
                connection.setReadTimeout(10_000);
                if (cluster != null) {
                    ((HttpsURLConnection) connection).setSSLSocketFactory(cluster.getSocketFactory());
                }
                return connection.getResponseCode();
            });
            report("java-httpclient", url, () -> {
                HttpClient client = cluster == null ? HttpClient.newHttpClient() : HttpClient.newBuilder().sslContext(cluster).build();
                HttpRequest.Builder request = HttpRequest.newBuilder(URI.create(url)).timeout(Duration.ofSeconds(10));
                if (cluster != null) { // the API server ends an anonymous caller's HTTP/2 sooner than Java 17 can bear
                    Path token = Path.of(System.getenv("CLUSTER_CA")).resolveSibling("token");
                    request.header("Authorization", "Bearer " + Files.readString(token));
                }
                return client.send(request.build(), HttpResponse.BodyHandlers.discarding()).statusCode();
            });
        }
    }

    private static void report(String client, String url, Callable<Integer> get) {
        Object result;
        try {
            int status = get.call();
            result = status == 200 ? "ok" : status;
        } catch (Exception error) {
            result = error;
        }
        System.out.print(client + " " + url + " " + result + "\n");
    }

    private static SSLContext trusting(String file) throws Exception {
        KeyStore roots = KeyStore.getInstance("PKCS12");
        roots.load(null, null);
        roots.setCertificateEntry("ca", CertificateFactory.getInstance("X.509").generateCertificate(new FileInputStream(file)));
        TrustManagerFactory trust = TrustManagerFactory.getInstance("PKIX");
        trust.init(roots);
        SSLContext context = SSLContext.getInstance("TLS");
        context.init(null, trust.getTrustManagers(), null);
        return context;
    }
}
