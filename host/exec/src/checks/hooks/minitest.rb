# Loaded into every Ruby process. Once minitest is loaded, it reports each test as it starts and ends.
module RemitMinitest
  ONLY = File.join(__dir__, "only")
  # The command that restarts this process. It is read now, because Bundler changes the process's title.
  STARTED = File.exist?(ONLY) &&
            "#{Dir.pwd}\0".b + File.binread("/proc/self/environ") + "#{File.readlink("/proc/self/exe")}\0".b +
            File.binread("/proc/self/cmdline").split("\0", 2).last

  # A spec's number is only its position in the file, so it is left out of the name.
  def self.name_of(suite, test)
    "#{suite}##{test.to_s.sub(/\Atest_\d{4}_/, "")}"
  end

  def start
    if (folder = ENV.delete("REMIT_REPORTS"))
      path = File.join(folder, "minitest-#{Process.pid}-#{Time.now.nsec}.jsonl")
      @remit_report = File.open(path, "a").tap { |file| file.sync = true }
      remit_narrow(path) if STARTED
    end
    super
  end

  def prerecord(suite, test)
    remit_say(RemitMinitest.name_of(suite.name, test), "running")
    super
  end

  def record(result)
    state = result.skipped? ? "skipped" : result.passed? ? "passed" : "failed"
    remit_say(RemitMinitest.name_of(result.respond_to?(:klass) ? result.klass : result.class.name, result.name), state)
    super
  end

  def report
    remit_say("", "end")
    super
  end

  private

  def remit_narrow(path)
    File.binwrite("#{path}.again", STARTED)
    only = File.read(ONLY, encoding: "UTF-8").split("\n")
    # The host ends a name that it has shortened with an ellipsis.
    starts = only.select { |name| name.end_with?("\u2026") }.map(&:chop)
    should_run = ->(name) { only.include?(name) || name.start_with?(*starts) }
    chosen = Minitest::Runnable.runnables.to_h do |suite|
      [suite, suite.runnable_methods.select { |test| should_run.call(RemitMinitest.name_of(suite.name, test)) }]
    end
    chosen.each { |suite, tests| suite.define_singleton_method(:runnable_methods) { tests } }
  end

  # This avoids the json gem, because loading it here would override the version that the project has locked.
  def remit_say(name, state)
    return unless defined?(@remit_report)

    text = name.dup.force_encoding("UTF-8").scrub.gsub(/["\\\x00-\x1f]/) { |mark| format("\\u%04x", mark.ord) }
    @remit_report.write(%({"name":"#{text}","state":"#{state}"}\n))
  end
end

if ENV["REMIT_REPORTS"]
  name = Module.instance_method(:name)
  TracePoint.new(:end) do |point|
    if name.bind(point.self).call == "Minitest::CompositeReporter"
      point.self.prepend(RemitMinitest)
      point.disable
    end
  end.enable
end
