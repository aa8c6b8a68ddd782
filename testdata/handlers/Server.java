import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import com.sun.net.httpserver.Headers;
import com.sun.net.httpserver.HttpServer;
import java.io.FileReader;
import java.net.InetSocketAddress;
import java.security.MessageDigest;
import java.time.Instant;
import java.util.Base64;
import java.util.HexFormat;
import java.util.Properties;
import java.util.UUID;
import java.util.regex.Pattern;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;

public class Server {
  static final Properties SECRETS = new Properties();
  static final HexFormat HEX = HexFormat.of();
  static final Pattern HANDLED = Pattern.compile(
      "\"line_items\"|\"(type|event|event_type)\"\\s*:\\s*\"(invoice\\.paid|payment\\.(created|captured)"
          + "|transaction\\.completed|com\\.cogneris\\.document\\.processed\\.v1)\"");
  static HttpServer server;

  interface Verifier {
    boolean signed(Headers headers, String body) throws Exception;
  }

  /** Marks a bug: the wrong value, or the right one when FIXED is set. */
  static <T> T bug(T wrong, T right) {
    return System.getenv("FIXED") == null ? wrong : right;
  }

  static byte[] secret(String name) {
    return SECRETS.getProperty(name).getBytes(UTF_8);
  }

  static byte[] mac(byte[] key, byte[] content) throws Exception {
    Mac mac = Mac.getInstance("HmacSHA256");
    mac.init(new SecretKeySpec(key, "HmacSHA256"));
    return mac.doFinal(content);
  }

  static boolean same(String expected, String given) {
    return given != null && MessageDigest.isEqual(expected.getBytes(UTF_8), given.getBytes(UTF_8));
  }

  static boolean base64Signed(String given, String variable, String content) throws Exception {
    return same(Base64.getEncoder().encodeToString(mac(secret(variable), content.getBytes(UTF_8))), given);
  }

  /** The schemes whose header holds a time and then a digest. */
  static boolean timedSigned(String header, byte[] key, String separator, String body, HexFormat hex) throws Exception {
    var claim = Pattern.compile("ts?=(\\d+)[,;] ?[vh]1=(\\w+)").matcher(String.valueOf(header));
    return claim.find()
        && Math.abs(Instant.now().getEpochSecond() - Long.parseLong(claim.group(1))) <= 300
        && same(hex.formatHex(mac(key, (claim.group(1) + separator + body).getBytes(UTF_8))), claim.group(2));
  }

  static boolean stripeSigned(Headers headers, String body) throws Exception {
    return timedSigned(headers.getFirst("Stripe-Signature"), secret("STRIPE_WEBHOOK_SECRET"), ".", body, HEX);
  }

  static void route(String path, Verifier verifier) {
    server.createContext(path, exchange -> {
      Headers headers = exchange.getRequestHeaders();
      String body = new String(exchange.getRequestBody().readAllBytes(), UTF_8);
      int status;
      try {
        status = verifier.signed(headers, body) ? 200 : 400;
      } catch (Exception e) {
        status = 500;
      }
      if (status == 200 && (HANDLED.matcher(body).find() || "issues".equals(headers.getFirst("X-GitHub-Event")))) {
        System.err.print("effect " + path + "\n");
      }
      byte[] answer = "{\"timestamp\":\"%s\",\"status\":%d,\"traceId\":\"%s\",\"path\":\"%s\"}"
          .formatted(Instant.now(), status, UUID.randomUUID(), path).getBytes(UTF_8);
      exchange.getResponseHeaders().set("Content-Type", "application/json");
      exchange.sendResponseHeaders(status, 0);
      exchange.getResponseBody().write(answer);
      exchange.close();
    });
  }

  public static void main(String[] args) throws Exception {
    SECRETS.load(new FileReader("sample.env"));
    server = HttpServer.create(new InetSocketAddress("127.0.0.1", Integer.parseInt(System.getenv("PORT"))), 0);

    route("/stripe/ok", Server::stripeSigned);
    route("/stripe/lines-joined", (h, body) -> stripeSigned(h, bug(body.lines().collect(joining()), body)));
    route("/stripe/windows-lines", (h, body) -> stripeSigned(h, bug(body.lines().collect(joining("\r\n")), body)));
    route("/square/ok", (h, body) -> base64Signed(
        h.getFirst("X-Square-HmacSha256-Signature"), "SQUARE_WEBHOOK_SIGNATURE_KEY", "https://hooks.example.test/square/ok" + body));
    route("/shopify/latin1-reader", (h, body) -> base64Signed(
        h.getFirst("X-Shopify-Hmac-Sha256"), "SHOPIFY_API_SECRET", bug(new String(body.getBytes(UTF_8), ISO_8859_1), body)));
    route("/razorpay/default-charset", (h, body) -> same(
        HEX.formatHex(mac(secret("RAZORPAY_WEBHOOK_SECRET"), body.getBytes(bug(US_ASCII, UTF_8)))), h.getFirst("X-Razorpay-Signature")));
    route("/github/upper-hex", (h, body) -> same(
        "sha256=" + bug(HEX.withUpperCase(), HEX).formatHex(mac(secret("GITHUB_WEBHOOK_SECRET"), body.getBytes(UTF_8))),
        h.getFirst("X-Hub-Signature-256")));
    route("/paddle/dot-separator", (h, body) -> timedSigned(
        h.getFirst("Paddle-Signature"), secret("PADDLE_WEBHOOK_SECRET"), bug(".", ":"), body, HEX));
    route("/cogneris/three-bugs", (h, body) -> timedSigned(
        h.getFirst("Cogneris-Webhook-Signature"),
        bug(secret("COGNERIS_SIGNING_SECRET"), Base64.getUrlDecoder().decode(secret("COGNERIS_SIGNING_SECRET"))),
        ".",
        bug(body.lines().map(line -> line + "\n").collect(joining()), body),
        bug(HEX.withUpperCase(), HEX)));

    server.start();
  }
}
