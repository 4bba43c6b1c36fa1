"""What well-known third-party clients do for their caller. Names are written as in `rules_stdlib`."""

from .rules import names, on, plain, table

_VERBS = "{get,post,put,patch,delete,head,options}"
_SESSIONS = "{requests.Session,httpx.Client,aiohttp.ClientSession}()"
_POOLS = "urllib3.PoolManager()"
_DATABASES = "{sqlite3,duckdb,psycopg,psycopg2,pymysql,MySQLdb,mysql.connector,pyodbc,oracledb,snowflake.connector}"
_ENGINE = "sqlalchemy.create_engine()"
_BROWSERS = "playwright.{sync_api.sync,async_api.async}_playwright(){,.start()}.{chromium,firefox,webkit}.launch()"
_MODEL_CLIENTS = "{openai,anthropic}.Client()"

_NETWORK = {
    f"{{requests,httpx}}.{_VERBS} {_SESSIONS}.{_VERBS}": on("url", 0, "url"),
    f"{{requests,httpx,aiohttp,urllib3}}.request httpx.stream {_SESSIONS}.{{request,stream}}": on("url", 1, "url"),
    f"{_POOLS}.{{request,urlopen,request_encode_url,request_encode_body}}": on("url", 1, "url"),
    "aiohttp.ClientSession().ws_connect httplib2.Http().request urllib3.connection_from_url": on("url", 0, "url"),
    "websockets.{,client.,sync.client.,asyncio.client.,legacy.client.}connect": on("url", 0, "uri"),
    "websocket.{create_connection,WebSocketApp,WebSocket().connect} wget.download gdown.download": on("url", 0, "url"),
    "tornado.httpclient.{,Async}HTTPClient().fetch": on("url", 0, "request"),
    "mcp.client.sse.sse_client mcp.client.streamable_http.streamable{,_}http_client": on("url", 0, "url"),
    "urllib3.{,connectionpool.}HTTP{,S}ConnectionPool grpc.{,aio.}{,in}secure_channel": on("host", 0, "host"),
    "paramiko.{SSHClient().connect,Transport} asyncssh.connect fabric.Connection": on("host", 0, "hostname"),
    f"{_SESSIONS} {_SESSIONS}.send {_POOLS} urllib3.ProxyManager httplib2.Http() pycurl.Curl": plain("net.egress"),
    "boto3.{,Session().,session.Session().}{client,resource} dns.resolver.{resolve,query}": plain("net.egress"),
    "huggingface_hub.{,HfApi().}{hf_hub_download,snapshot_download,upload_file,upload_folder}": plain("net.egress"),
    f"{_BROWSERS}{{,.new_context()}}.new_page().goto": on("url", 0, "url"),
    "selenium.webdriver.{Chrome,Firefox,Edge,Safari,Remote}().get": on("url", 0, "url"),
    "flask.Flask().run": on("listen", 0, "host"),
    "uvicorn.{run,Config} aiohttp.web.run_app waitress.serve bottle.run": on("listen", None, "host"),
    "websockets.{,server.,sync.server.,asyncio.server.}serve aiohttp.web.TCPSite": on("listen", 1, "host"),
}

_DATA = {
    f"{_DATABASES}.connect(){{,.cursor()}}.{{execute,executemany,executescript,sql}} duckdb.{{sql,execute}}": on(
        "sql", 0
    ),
    f"{_ENGINE}{{,.connect(),.begin()}}.{{execute,exec_driver_sql}} pandas.read_sql{{,_query}}": on("sql", 0),
    "asyncpg.connect().{execute,executemany,fetch,fetchrow,fetchval}": on("sql", 0),
    f"{_DATABASES}.connect(){{,.cursor()}} {_ENGINE}{{,.connect(),.begin()}}": plain("db.read", "db.write"),
    "asyncpg.{connect(),create_pool} pymongo.MongoClient": plain("db.read", "db.write"),
    "redis.{,asyncio.}{Redis,StrictRedis,from_url,Redis.from_url}": plain("db.read", "db.write"),
    "duckdb.connect": on("database", 0, "database", ":memory:"),
    "{psycopg,psycopg2,pymysql,MySQLdb,mysql.connector,pyodbc,oracledb,snowflake.connector,asyncpg}.connect": plain(
        "db.read"
    ),
    "sqlalchemy.create_engine": plain("db.read"),
    "aiofiles.open anyio.open_file": on("open", 0, "file"),
    "dotenv.{load_dotenv,dotenv_values}": on("read", 0, "dotenv_path", ".env"),
    "keyring.{get_password,get_credential} browser_cookie3.*": plain("secret.read"),
}

_MACHINE = {
    "pexpect.{spawn,run} psutil.Popen invoke.run {anyio,trio}.run_process": on("command", 0, "command"),
    "sh.* plumbum.{local,local.*,cmd.*} mcp.{,client.stdio.}StdioServerParameters": plain("shell.exec"),
    "cffi.FFI().{dlopen,verify,compile}": plain("code.native"),
    "yaml.{unsafe_load,unsafe_load_all} joblib.load jsonpickle.decode pandas.read_pickle": plain("code.eval"),
    "yaml.{load,load_all}": on("yaml", 1, "Loader"),
    "pip.{main,_internal.main,_internal.cli.main.main}": plain("code.load"),
    "playwright.{sync_api.sync,async_api.async}_playwright pyppeteer.{launch,connect}": plain("browser.control"),
    "selenium.webdriver.{Chrome,Firefox,Edge,Safari,Remote} undetected_chromedriver.Chrome": plain("browser.control"),
    "{pyperclip,clipboard,pyclip}.paste win32clipboard.GetClipboardData": plain("clipboard.read"),
    "PIL.ImageGrab.grabclipboard pandas.read_clipboard": plain("clipboard.read"),
    "{pyperclip,clipboard,pyclip}.copy win32clipboard.SetClipboard{Data,Text}": plain("clipboard.write"),
}

_AGENTS = {
    f"{_MODEL_CLIENTS} google.genai.Client() cohere.Client{{,V2}}() mistralai.Mistral() groq.Groq()": plain(
        "model.call"
    ),
    "openai.{ChatCompletion,Completion,Embedding}.{create,acreate}": on("model", None, "model"),
    "openai.Client().{images.generate,images.edit,moderations.create}": on("model", None, "model"),
    "cohere.Client{,V2}().{chat,embed,rerank} mistralai.Mistral().chat.{complete,stream}": on("model", None, "model"),
    "litellm.{,a}{completion,embedding} ollama.{,Client().,AsyncClient().}{chat,generate,embed}": on(
        "model", 0, "model"
    ),
    "google.generativeai.GenerativeModel vertexai.generative_models.GenerativeModel": on("model", 0, "model_name"),
    "huggingface_hub.{,Async}InferenceClient replicate.run": on("model"),
    "langchain_openai.ChatOpenAI langchain_anthropic.ChatAnthropic vllm.LLM": on("model", None, "model"),
    "transformers.pipeline": on("model", 1, "model"),
    "sentence_transformers.SentenceTransformer whisper.load_model": on("model", 0, "model_name_or_path"),
    "{mcp.ClientSession,fastmcp.Client}()": plain("tool.call"),
}

RULES = table(_NETWORK) | table(_DATA) | table(_MACHINE) | table(_AGENTS)

ENDINGS = table(
    {
        "{messages,completions,responses,embeddings,transcriptions,speech}.{create,parse,stream}": on(
            "model", None, "model"
        ),
        "models.{generate_content,generate_content_stream,embed_content,generate_images}": on("model", None, "model"),
    }
)
"""How an SDK's calls end. With a `model` argument they count on an object of unknown type."""

METHODS = table(
    {
        "call_tool": plain("tool.call"),
        "from_pretrained": on("model", 0, "pretrained_model_name_or_path"),
        "extractall": plain("fs.write"),
        "exec_module": plain("code.eval"),
        "clipboard_get": plain("clipboard.read"),
        "clipboard_append to_clipboard": plain("clipboard.write"),
    }
)
"""Methods that mean one thing whatever they are called on."""

_SPELLINGS = {
    "requests": "requests.{api,sessions} curl_cffi.requests niquests",
    "requests.Session": "requests.session cloudscraper.create_scraper requests_cache.CachedSession",
    "httpx.Client": "httpx.AsyncClient",
    "aiohttp": "aiohttp.client",
    "urllib3": "urllib3.poolmanager",
    "openai.Client": "openai.{,Async}{,Azure}OpenAI",
    "anthropic.Client": "anthropic.{,Async}Anthropic{,Bedrock,Vertex}",
    "mcp": "mcp.client.session",
}
SPELLINGS = {other: name for name, others in _SPELLINGS.items() for other in names(others)}

BASE_ADDRESSES = {"httpx.Client": None, "aiohttp.ClientSession": 0}
"""Clients that take `base_url`, and its position."""
