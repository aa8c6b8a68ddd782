require "base64"
require "json"
require "openssl"
require "securerandom"
require "sinatra/base"

SECRETS = File.readlines(File.join(__dir__, "sample.env"), chomp: true).to_h { |line| line.split("=", 2) }
HANDLED = %w[invoice.paid issues payment.created payment.captured].freeze

class App < Sinatra::Base
  set server: "webrick", bind: "127.0.0.1", port: ENV.fetch("PORT"), environment: :production, logging: false

  helpers do
    # Marks a bug: the wrong value, or the right one when FIXED is set.
    def bug(wrong, right) = ENV["FIXED"] ? right : wrong
    def header(name) = request.env["HTTP_#{name.upcase.tr("-", "_")}"].to_s
    def same(expected, name) = Rack::Utils.secure_compare(expected, header(name))
    def mac(key, text) = OpenSSL::HMAC.digest("SHA256", key, text)
    def hex(key, text) = mac(key, text).unpack1("H*")
    def github_signed(digest) = same("sha256=#{digest}", "X-Hub-Signature-256")
    def shopify_signed(encoder) = same(Base64.send(encoder, mac(SECRETS["SHOPIFY_API_SECRET"], @raw)), "X-Shopify-Hmac-Sha256")
  end

  def self.hook(path, &signed)
    post path do
      @raw = request.body.read
      # A 500 for a bad signature, as in a much-copied example.
      halt 500, "Signatures did not match (#{SecureRandom.hex(6)})" unless instance_eval(&signed)
      event = JSON.parse(@raw)
      event = {} unless event.is_a?(Hash)
      names = [header("X-GitHub-Event"), event["type"], event["event"]]
      $stderr.write("effect #{path}\n") if names.intersect?(HANDLED) || event["line_items"]
      "thanks (#{SecureRandom.hex(6)})"
    end
  end

  hook("/shopify/ok") { shopify_signed(:strict_encode64) }
  hook("/shopify/encode64") { shopify_signed(bug(:encode64, :strict_encode64)) }
  hook("/github/ok") { github_signed(hex(SECRETS["GITHUB_WEBHOOK_SECRET"], @raw)) }
  hook("/github/not-rewound") { github_signed(hex(SECRETS["GITHUB_WEBHOOK_SECRET"], bug(request.body.read, @raw))) }

  hook "/github/swapped-arguments" do
    arguments = [SECRETS["GITHUB_WEBHOOK_SECRET"], @raw]
    github_signed(hex(*bug(arguments.reverse, arguments)))
  end

  hook "/razorpay/hash-to-s" do
    same(hex(SECRETS["RAZORPAY_WEBHOOK_SECRET"], bug(JSON.parse(@raw).to_s, @raw)), "X-Razorpay-Signature")
  end

  hook "/square/trailing-slash" do
    url = "https://hooks.example.test#{request.path}#{bug("/", "")}"
    same(Base64.strict_encode64(mac(SECRETS["SQUARE_WEBHOOK_SIGNATURE_KEY"], url.b + @raw.b)), "X-Square-HmacSha256-Signature")
  end

  hook "/stripe/file-secret-to-json" do
    stamp = header("Stripe-Signature")[/t=(\d+)/, 1]
    expected = hex(SECRETS["STRIPE_WEBHOOK_SECRET"] + bug("\n", ""), "#{stamp}.#{bug(JSON.parse(@raw).to_json, @raw)}")
    (Time.now.to_i - stamp.to_i).abs <= 300 && header("Stripe-Signature").split(",").include?("v1=#{expected}")
  end

  run!
end
