import java.io.FileInputStream;
import java.net.URL;
import java.net.URLConnection;
import java.security.KeyStore;
import java.security.cert.CertificateFactory;
import javax.net.ssl.HttpsURLConnection;
import javax.net.ssl.SSLContext;
import javax.net.ssl.TrustManagerFactory;

/** Prints what is at a URL. Given a CA's file too, it trusts only that, as a Kubernetes client does. */
public class Get {
    public static void main(String[] args) throws Exception {
        URLConnection connection = new URL(args[0]).openConnection();
        connection.setConnectTimeout(20_000);
        connection.setReadTimeout(20_000);
        if (args.length > 1) {
            ((HttpsURLConnection) connection).setSSLSocketFactory(trusting(args[1]).getSocketFactory());
        }
        connection.getInputStream().transferTo(System.out);
        System.out.flush();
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
