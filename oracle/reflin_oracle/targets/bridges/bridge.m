% Evaluates each line of standard input: first load__(...), then answer__(...).
% Its names end in __, so that the target may use any other.
1;

function text = as_json__(value)
  if ischar(value)
    value(value < 32) = ' ';
    text = ['"', strrep(strrep(value(:)', '\', '\\'), '"', '\"'), '"'];
  elseif isstruct(value) && isscalar(value)
    text = parts__(strcat('.', fieldnames(value)), struct2cell(value));
  elseif iscell(value)
    text = parts__(arrayfun(@(k) sprintf('{%d}', k), 1:numel(value), 'UniformOutput', false), value);
  elseif ~(isnumeric(value) || islogical(value)) || numel(value) > 2e5 || any(imag(double(value(:))))
    text = '"not real numbers"';
  elseif rows(value) > 1 && columns(value) > 1
    text = ['[', strjoin(cellfun(@as_json__, num2cell(value(:, :), 2)', 'UniformOutput', false), ','), ']'];
  else
    text = strrep(strrep(sprintf('%.17g,', real(double(value))), 'Inf', 'Infinity'), 'NA', 'NaN');
    text = text(1:end - 1);
    if ~isscalar(value)
      text = ['[', text, ']'];
    end
  end
end

function text = parts__(keys, values)
  pairs = cellfun(@(k, v) ['"', k, '":', as_json__(v)], keys(:)', values(:)', 'UniformOutput', false);
  text = ['{', strjoin(pairs, ','), '}'];
end

function send__(id, key, json)
  global state__
  printf('\n{"id": "%s", "failed": [%s], "%s": %s}\n', id, strjoin(state__.failed, ','), key, json);
  fflush(stdout);
end

% The error with its line, in JSON.
function text = describe__(problem)
  global state__
  text = ['error: ', problem.message];
  for frame = problem.stack(:)'
    if frame.line > 0 && any(strcmp(fileparts(frame.file), state__.folders))
      [~, name] = fileparts(frame.file);
      text = sprintf('%s (%s.m, line %d)', text, name, frame.line);
      break
    end
  end
  text = as_json__(regexprep(text, '(/\S*/)?script\d+\.m', state__.name));
end

function code = spoil__(problem, names, kept)
  global state__
  state__.failed{end + 1} = ['["', names, '",', describe__(problem), ']'];
  state__.kept = kept;
  % A function would find a global that is cleared empty, and go on.
  code = regexprep(strrep(names, '*', ''), '(\w+)', 'if isglobal("$1") rethrow(e__); end; clear $1;');
end

function values = given__()
  global state__
  values = state__.given;
end

% Keeps the hidden variables of the function that calls it; or, for a result, gives those so far.
function kept = keep__()
  global state__
  if nargout kept = state__.kept; return; end
  for name = intersect(evalin('caller', 'who'), state__.hidden)(:)'
    state__.kept.(name{1}) = evalin('caller', name{1});
  end
end

function load__(functions, file)
  global state__
  [folder, name, ending] = fileparts(file);
  state__ = struct('name', [name, ending], 'folders', {{folder, fileparts(functions)}}, 'failed', {{}});
  addpath(folder, '-end');
  eval('function x = input(varargin), error("it waits for the keyboard"); end');
  try
    source(functions);
    send__('ready', 'values', '[]');
  catch problem
    send__('ready', 'error', describe__(problem));
  end
end

function answer__(scripts__, hidden__, names__, values__, call__, asked__)
  global state__
  clear('-global', '-exclusive', 'state__');
  [state__.failed, state__.kept, state__.hidden, state__.given] = deal({}, struct(), hidden__, values__);
  rand('state', 0);
  randn('state', 0);
  try
    source(scripts__{1});
    source(scripts__{2});
    for k__ = 1:numel(names__)
      if ~(isempty(call__) && exist(names__{k__}, 'var')) eval([names__{k__}, ' = values__{k__};']); end
    end
    clear ans
    eval([call__, ';']);
    if exist('ans', 'var') result = ans; end
  catch problem__
    send__('reply', 'error', describe__(problem__));
    return
  end
  for [value__, name__] = state__.kept
    eval([name__, ' = value__;']);
  end
  for k__ = 1:numel(asked__)
    try
      if isvarname(asked__{k__}) && ~exist(asked__{k__}, 'var') error("'%s' undefined", asked__{k__}); end
      asked__{k__} = ['{"value": ', as_json__(eval([asked__{k__}, ';'])), '}'];
    catch problem__
      asked__{k__} = ['{"error": ', describe__(problem__), '}'];
    end
  end
  send__('reply', 'values', ['[', strjoin(asked__, ','), ']']);
end

warning('off', 'all');
crash_dumps_octave_core(false);
while ischar(request = fgetl(stdin))
  eval([request, ';']);
end
