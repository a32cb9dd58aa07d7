# Serves Debian's Redmine on loopback from a scratch database. Run by redmine.py through `rails runner`.
# Each line on standard input is a JSON string of Ruby to run, for the set-up that has no API.
require 'json'
$LOAD_PATH.concat(Dir['/usr/share/rubygems-integration/*/gems/webrick-*/lib'])
require 'webrick'
begin
  require 'rack/handler/webrick'
  handler = Rack::Handler::WEBrick
rescue LoadError
  $LOAD_PATH.concat(Dir['/usr/share/rubygems-integration/*/gems/rackup-*/lib'])
  require 'rackup/handler/webrick'
  handler = Rackup::Handler::WEBrick
end

answers = $stdout.dup
answers.sync = true
$stdout.reopen($stderr)

Rails.logger.level = :error
Attachment.storage_path = ENV.fetch('STORAGE')
Setting.rest_api_enabled = '1'
Setting.attachment_max_size = (400 * 1024).to_s
Setting.notified_events = []
# From 6.0 on, people would watch each issue that they touch.
Setting.default_users_auto_watch_on = [] if Setting.available_settings.key?('default_users_auto_watch_on')
load File.join(__dir__, 'redmine_site.rb')
admin = User.find_by(admin: true)
admin.update_columns(must_change_passwd: false)
key = admin.api_key

# One request at a time in each process: a thread that waits for SQLite's lock stops the thread that holds it.
serve = lambda do |port, &started|
  handler.run(
    Rack::URLMap.new(ENV.fetch('RAILS_RELATIVE_URL_ROOT', '/') => Rack::Lock.new(Rails.application)),
    Host: '127.0.0.1', Port: port, AccessLog: [], Logger: WEBrick::Log.new($stderr, 2),
    AcceptCallback: ->(socket) { socket.setsockopt(Socket::IPPROTO_TCP, Socket::TCP_NODELAY, 1) },
    StartCallback: started
  )
end

port, *further_ports = ENV.fetch('PORTS').split.map(&:to_i)
ActiveRecord::Base.connection.execute('PRAGMA journal_mode = WAL') # cheaper writes, for which no reader waits
if further_ports.any?
  # A writer then waits for another, where it would otherwise fail.
  SQLite3::Database.prepend(Module.new { def transaction(_mode = nil, &block) = super(:immediate, &block) })
  ActiveRecord::Base.connection_pool.disconnect!
end
parent_ended, parent_lives = IO.pipe
further_ports.each do |further|
  is_ready, ready = IO.pipe
  fork do
    parent_lives.close
    Thread.new { exit! if parent_ended.read }
    serve.call(further) { ready.puts }
  end
  ready.close
  abort "No process could serve port #{further}" unless is_ready.gets
end

Thread.new do
  $stdin.each_line do |line|
    value = Rails.application.executor.wrap { eval(JSON.parse(line)).as_json }
    answers.puts({ value: value }.to_json)
  rescue StandardError, ScriptError => e
    answers.puts({ error: "#{e.class}: #{e.message}" }.to_json)
  end
  exit!
end

serve.call(port) { answers.puts({ value: key }.to_json) }
